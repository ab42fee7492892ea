"""Makes a micro-VM's root disk from files of this machine. It needs no privilege."""

import contextlib
import os
import shutil
import stat
import subprocess
from collections.abc import Callable
from pathlib import Path

from workings.errors import IsolationError
from workings.isolation.contents import sources_of
from workings.isolation.launcher import layout
from workings.isolation.limits import MB
from workings.isolation.microvm.qemu import find_program
from workings.isolation.piped import last_lines
from workings.isolation.runtime import Runtime

_BLOCK = 4096


def build_disk(disk: Path, runtime: Runtime, paths: list[str], say: Callable[[str], None]) -> None:
    """Gathers the files beside `disk`, and leaves them there."""
    root = disk.with_name("root")
    say(f"Gathering {len(paths):,} files...")
    _gather(root, runtime, paths)
    say("Compiling what has no bytecode yet...")
    # The disk is read-only, so what is not compiled now would be in every sandbox. Some files never compile.
    compiling = [runtime.executable, "-I", "-m", "compileall", "-qq", "-j0", "-s", str(root), "-p", "/"]
    subprocess.run([*compiling, "-e", str(root), str(root)], capture_output=True, umask=0o022, check=False)
    sizes = [
        os.lstat(f"{folder}/{name}").st_size for folder, _, names in os.walk(root) for name in (".", *names)
    ]
    size_mb = sum(size + 2 * _BLOCK for size in sizes) * 21 // 20 // MB + 32
    say(f"Writing a disk of {sum(sizes) // MB:,} MB...")
    shape = ["-t", "ext4", "-b", str(_BLOCK), "-m", "0", "-N", str(len(sizes) * 2 + 1024)]
    command = [find_program("mke2fs"), "-q", *shape, "-O", "^has_journal,^resize_inode,^metadata_csum"]
    disk.touch()
    ended = subprocess.run([*command, "-d", root, disk, f"{size_mb}M"], capture_output=True, check=False)
    if ended.returncode:
        raise IsolationError(f"mke2fs could not write {disk}: {last_lines(ended.stderr)}")


def _gather(root: Path, runtime: Runtime, paths: list[str]) -> None:
    sources = sources_of(runtime, paths)
    texts = layout.ETC_FILES | {layout.INTERPRETER: runtime.executable}
    for parent in {*map(os.path.dirname, (*sources, *texts, *layout.LINKS)), *layout.MOUNT_POINTS}:
        os.makedirs(f"{root}{parent}", exist_ok=True)
    for parent, _, _ in os.walk(root):  # whatever this user's umask is
        os.chmod(parent, 0o755)
    for path, text in texts.items():
        Path(f"{root}{path}").write_text(text)
        os.chmod(f"{root}{path}", 0o644)
    for path, source in sources.items():
        _place(source, f"{root}{path}")
    for path, target in layout.LINKS.items():
        with contextlib.suppress(FileExistsError):  # an environment that lives there comes first
            os.symlink(target, f"{root}{path}")


def _place(source: str, target: str) -> None:
    mode = os.lstat(source).st_mode
    if stat.S_ISLNK(mode):
        os.symlink(os.readlink(source), target)
        return
    wanted = 0o755 if mode & stat.S_IXUSR else 0o644
    if stat.S_IMODE(mode) == wanted:
        with contextlib.suppress(OSError):  # another file system, or another user's file
            os.link(source, target)
            return
    # Bytecode is valid only while its source keeps its time.
    shutil.copy2(source, target)
    os.chmod(target, wanted)
