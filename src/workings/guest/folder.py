"""The working folder: moves files in and out, and notices which have changed.

Code in the sandbox controls everything in it, so no link is followed and only regular files are opened.
A large input is there as a link to the file that the host has lent.
"""

import contextlib
import errno
import os
import stat
import time
from collections.abc import Iterator

from .frames import Message

_PARTIAL = ".workings-partial-"
_MAX_DEPTH = 40
_MAX_PATH = 1024
_CHANGES_A_REPLY = 1000
_CLOCK_REALTIME_COARSE = 5

Stamp = tuple[int, int, int, int]


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


class Folder:
    def __init__(self, path: str) -> None:
        self._root = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        self._device = os.fstat(self._root).st_dev
        self._known: dict[str, Stamp] = {}
        self._newest_change = 0
        self._lent: set[str] = set()

    def write(
        self, name: str, data: bytes, *, upload: int, offset: int, last: bool, executable: bool
    ) -> None:
        """One chunk. The file takes its name only when it is whole."""
        partial = f"{_PARTIAL}{upload}"
        flags = os.O_WRONLY | (0 if offset else os.O_CREAT | os.O_EXCL)
        try:
            with _regular_file(partial, self._root, flags, 0o755 if executable else 0o644) as fd:
                written = 0
                while written < len(data):
                    written += os.pwrite(fd, data[written:], offset + written)
                if last:
                    with self._parent_of(name, create=True) as (parent, leaf):
                        os.rename(partial, leaf, src_dir_fd=self._root, dst_dir_fd=parent)
                    self._remember(name, os.fstat(fd))
        except OSError:
            self.discard(upload)
            raise

    def link(self, name: str, target: str, upload: int) -> None:
        os.stat(target)
        os.symlink(target, partial := f"{_PARTIAL}{upload}", dir_fd=self._root)
        try:
            with self._parent_of(name, create=True) as (parent, leaf):
                os.rename(partial, leaf, src_dir_fd=self._root, dst_dir_fd=parent)
                self._remember(name, os.lstat(leaf, dir_fd=parent))
        except OSError:
            self.discard(upload)
            raise
        self._lent.add(target)

    def take_away(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(name, dir_fd=self._root)

    def discard(self, upload: int) -> None:
        with contextlib.suppress(OSError):
            os.unlink(f"{_PARTIAL}{upload}", dir_fd=self._root)

    def read(self, name: str, offset: int, size: int) -> bytes:
        with self._parent_of(name) as (parent, leaf), _regular_file(leaf, parent, os.O_RDONLY) as fd:
            return os.pread(fd, size, offset)

    def changes(self) -> Message:
        """What differs from the last call. With `more` set, call again for the rest."""
        present = dict(self._walk(self._root, "", 0))
        if not (present or self._known):
            return {}
        changed = [name for name, status in present.items() if self._known.get(name) != _stamp(status)]
        removed = [name for name in self._known if name not in present]
        more = max(len(changed), len(removed)) > _CHANGES_A_REPLY
        changed, removed = sorted(changed)[:_CHANGES_A_REPLY], removed[:_CHANGES_A_REPLY]
        for name in changed:
            self._remember(name, present[name])
        for name in removed:
            del self._known[name]
        links = [name for name in changed if stat.S_ISLNK(present[name].st_mode)]
        files = [
            [name, present[name].st_size, bool(present[name].st_mode & stat.S_IXUSR)]
            for name in changed
            if name not in links
        ]
        linked = [[name, os.path.basename(self._target(name, self._root))] for name in links]
        return {"changed": files, "linked": linked, "removed": removed, "more": more}

    def _target(self, name: str, folder: int) -> str:
        try:
            return os.readlink(name, dir_fd=folder)
        except OSError:
            return ""

    def settle(self) -> None:
        """Waits out the file system's clock tick, so that a quick rewrite cannot keep its old stamp."""
        for _ in range(20):
            if time.clock_gettime_ns(_CLOCK_REALTIME_COARSE) > self._newest_change:
                return
            time.sleep(0.0005)

    def _remember(self, name: str, status: os.stat_result) -> None:
        self._known[name] = _stamp(status)
        # A time finer than the tick shows that this kernel stamps every observed change apart.
        if status.st_ctime_ns <= time.clock_gettime_ns(_CLOCK_REALTIME_COARSE):
            self._newest_change = max(self._newest_change, status.st_ctime_ns)

    def _walk(self, folder: int, prefix: str, depth: int) -> Iterator[tuple[str, os.stat_result]]:
        try:
            names = os.listdir(folder)
        except OSError:
            return
        for name in names:
            if name.startswith(_PARTIAL) or len(prefix + name) > _MAX_PATH or not _is_unicode(name):
                continue
            with contextlib.suppress(OSError):
                status = os.lstat(name, dir_fd=folder)
                is_lent = stat.S_ISLNK(status.st_mode) and self._target(name, folder) in self._lent
                if stat.S_ISREG(status.st_mode) or is_lent:
                    yield prefix + name, status
                elif stat.S_ISDIR(status.st_mode) and status.st_dev == self._device and depth < _MAX_DEPTH:
                    inner = _open_folder(name, folder)
                    try:
                        yield from self._walk(inner, f"{prefix}{name}/", depth + 1)
                    finally:
                        os.close(inner)

    @contextlib.contextmanager
    def _parent_of(self, name: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
        *folders, leaf = name.split("/")
        with contextlib.ExitStack() as opened:
            parent = self._root
            for folder in folders:
                if create:
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(folder, dir_fd=parent)
                parent = _open_folder(folder, parent)
                opened.callback(os.close, parent)
            yield parent, leaf


def _is_unicode(name: str) -> bool:
    return name.isascii() or not any("\udc80" <= character <= "\udcff" for character in name)


def _open_folder(name: str, parent: int) -> int:
    # With O_DIRECTORY, some versions of gVisor follow a link after all.
    fd = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
    if not stat.S_ISDIR(os.fstat(fd).st_mode):
        os.close(fd)
        raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
    return fd


@contextlib.contextmanager
def _regular_file(name: str, parent: int, flags: int, mode: int = 0) -> Iterator[int]:
    fd = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, mode, dir_fd=parent)
    try:
        kind = os.fstat(fd).st_mode
        if not stat.S_ISREG(kind):
            raise OSError(errno.EISDIR if stat.S_ISDIR(kind) else errno.EINVAL, "not a regular file")
        yield fd
    finally:
        os.close(fd)
