"""The Python environment that sandboxes run in, and which of the host's paths it needs."""

import hashlib
import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workings.errors import ConfigError
from workings.isolation.backend import SandboxInfo
from workings.scratch import remove_abandoned, scratch_folder

GUEST = Path(__file__).resolve().parent.parent / "guest"
LAUNCHER = Path(__file__).resolve().parent / "launcher"

# Never /usr or a prefix as a whole: projects live in /usr/src, and around virtual environments.
_SYSTEM_PATHS = (
    *(f"{top}/{name}" for top in ("", "/usr") for name in ("bin", "sbin", "lib", "lib32", "lib64")),
    *(
        "/usr/libexec",
        "/usr/share",
        "/usr/include",
        "/usr/local/bin",
        "/usr/local/lib",
        "/usr/local/share/fonts",
    ),
    *("/etc/ld.so.cache", "/etc/alternatives", "/etc/fonts", "/etc/mime.types", "/etc/matplotlibrc"),
    *("/etc/ssl/certs", "/etc/os-release", "/etc/protocols", "/etc/services", "/var/cache/fontconfig"),
)
PREFIX_PARTS = ("bin", "lib", "lib64", "pyvenv.cfg", "share/zoneinfo", "share/proj", "share/gdal")
_FONT_FOLDERS = ("/usr/share/fonts", "/usr/local/share/fonts")


@dataclass(frozen=True)
class Runtime:
    executable: str
    python: str
    libraries: dict[str, str]
    prefixes: list[str]
    font_cache: Path
    extra_paths: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    """The packages in `extra_paths`."""
    preloaded: tuple[str, ...] = ()
    """The libraries that its template imports."""

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.python, self.libraries]).encode()).hexdigest()[:16]

    def describe(self, isolation: str, enforces: frozenset[str], *, weaker: bool = False) -> SandboxInfo:
        return SandboxInfo(isolation, weaker, enforces, self.digest, self.python, self.libraries, self.added)

    def environment(self, home: str) -> dict[str, str]:
        return _clean_environment(self.executable, home) | {"WORKINGS_FONT_CACHE": str(self.font_cache)}

    def visible_paths(self) -> tuple[list[str], dict[str, str]]:
        """The real files and folders that a sandbox may read, and the links on the way to them."""
        wanted = [*_SYSTEM_PATHS, self.executable, str(GUEST), str(LAUNCHER), str(self.font_cache)]
        wanted += [f"{prefix}/{part}" for prefix in self.prefixes for part in PREFIX_PARTS]
        links: dict[str, str] = {}
        real = {resolve(path, links) for path in (*wanted, *self.extra_paths) if os.path.exists(path)}

        def covered(path: str) -> bool:
            return any(path.startswith(other + "/") for other in real)

        outermost = sorted(path for path in real if not covered(path))
        return outermost, {path: target for path, target in links.items() if not covered(path)}


def _clean_environment(executable: str, home: str) -> dict[str, str]:
    """All that a sandbox inherits. None of it comes from the host's environment."""
    return {
        "PATH": f"{os.path.dirname(executable)}:/usr/local/bin:/usr/bin:/bin",
        "HOME": home,
        "TMPDIR": home,
        "USER": "sandbox",
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "GIT_CONFIG_NOSYSTEM": "1",
        "MPLBACKEND": "agg",
        "MPLCONFIGDIR": f"{home}/.matplotlib",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",
        # A fork is safe only from a single thread, and these libraries would start more when imported.
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
        "MKL_NUM_THREADS": "1",
        "JE_ARROW_MALLOC_CONF": "background_thread:false",
        "ARROW_DEFAULT_MEMORY_POOL": "system",
    }


def find_runtime(executable: str, cache: Path) -> Runtime:
    """Surveys the environment once, and again whenever its packages or the machine's fonts change."""
    folder = _writable(cache / "runtimes" / hashlib.sha256(os.fsencode(executable)).hexdigest()[:16])
    remove_abandoned(folder)
    try:
        found = json.loads((folder / "survey.json").read_text())
    except (OSError, ValueError):
        found = None
    if not found or found["stamp"] != _stamp(executable, found):
        found = _survey(executable, folder)
    return Runtime(executable, found["python"], found["libraries"], found["prefixes"], folder / "fonts")


def _writable(folder: Path) -> Path:
    try:
        (folder / "fonts").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(
            f"Cannot use {folder} ({error.strerror}). Set WORKINGS_CACHE to a writable folder."
        ) from None
    return folder


def _survey(executable: str, folder: Path) -> dict[str, Any]:
    with scratch_folder("survey", folder) as home:
        environment = _clean_environment(executable, str(home))
        command = [executable, "-I", str(GUEST)]
        try:
            ended = subprocess.run(
                command, env=environment, cwd=home, capture_output=True, text=True, check=True
            )
            found: dict[str, Any] = json.loads(ended.stdout)
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            cause = (getattr(error, "stderr", "") or str(error)).strip().rpartition("\n")[2]
            raise ConfigError(
                f"{executable} cannot run a sandbox (Python 3.10 or later can): {cause}"
            ) from None
        found["stamp"] = _stamp(executable, found)
        # Moved into place whole, since another process may be starting from them.
        for font_list in Path(environment["MPLCONFIGDIR"]).glob("*.json"):
            shutil.move(font_list, folder / "fonts" / font_list.name)
        Path(home, "survey.json").write_text(json.dumps(found))
        Path(home, "survey.json").replace(folder / "survey.json")
    return found


def _stamp(executable: str, found: dict[str, Any]) -> list[int]:
    fonts = [folder for top in _FONT_FOLDERS for folder, _, _ in os.walk(top)]
    paths = (executable, *found["site_folders"], *fonts)
    return [os.stat(path).st_mtime_ns if os.path.exists(path) else 0 for path in paths]


def resolve(path: str, links: dict[str, str]) -> str:
    """`os.path.realpath`, noting each link that it passes."""
    resolved = "/"
    for part in Path(path).parts[1:]:
        resolved = os.path.normpath(os.path.join(resolved, part))
        if os.path.islink(resolved):
            links[resolved] = os.readlink(resolved)
            resolved = resolve(os.path.join(os.path.dirname(resolved), links[resolved]), links)
    return resolved
