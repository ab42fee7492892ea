"""Settings: flags first, then `WORKINGS_*` variables, then `workings.toml` here and in the home."""

import dataclasses
import difflib
import functools
import logging
import os
import stat
import tomllib
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs

from workings.errors import ConfigError, InputError
from workings.programs import find_program
from workings.text import decoded
from workings.trust import is_trusted

log = logging.getLogger(__name__)

FILE_NAME = "workings.toml"
ISOLATION_LEVELS = ("landlock", "namespaces", "container", "gvisor", "microvm")
"""What `weakest_isolation` can name, weakest first."""

PRELOADABLE = ("pandas", "scipy", "matplotlib", "seaborn")

_PREFIX = "WORKINGS_"
_MOST_BYTES = 1 << 20


@dataclass(frozen=True)
class Settings:
    """Each field is also a key of the file and, in capitals after `WORKINGS_`, a variable.

    scripts/write_references.py copies the text under each field into the docs.
    """

    home: Path = field(default_factory=lambda: platformdirs.user_data_path("workings"))
    """Where traces, conversations and their files are kept. By default, the platform's user data folder."""
    cache: Path = field(default_factory=lambda: platformdirs.user_cache_path("workings"))
    """Where models, micro-VMs' images and what is known of each Python environment are kept. All can be made
    again. By default, the platform's user cache folder."""

    owner: str = "local"
    """The key's name whose traces, evaluations and workspaces the commands and the library use."""

    model: str = "local"
    """The model that answers. A hosted one is used only if it is named."""
    local_only: bool = False
    """Refuse hosted models. A local model may still be downloaded."""
    model_native_tools: bool | None = None
    """False makes the model write fenced code instead of tool calls. Unset: true, but for a local model only
    from 7B parameters and if its template has tools."""
    model_sees_images: bool | None = None
    """Send charts to the model. Unset: true for the providers' vision models, and false for a server. Local
    models never see images."""
    model_context_tokens: int | None = None
    """The size of the context. It cannot raise what a server reports. Unset: what the provider or the server
    takes; for a local model 8,192, or 4,096 with under 6 GB of memory."""
    model_threads: int | None = None
    """Threads for a local model. Unset: the cores that the process may use."""
    instructions: str = ""
    """Standing instructions for the agent."""

    isolation: str = "auto"
    """The back end: `namespaces`, `landlock`, `container` or `microvm`. `auto` takes the first that works."""
    weakest_isolation: str = "landlock"
    """Nothing runs under a weaker level. From the weakest: `landlock`, `namespaces`, `container`, `gvisor`,
    `microvm`."""
    python: str = ""
    """The environment that code runs in: its folder or its interpreter. Unset: the host program's."""
    packages: tuple[str, ...] = ()
    """Extra requirements or wheel files for sandboxes."""
    allowed_packages: tuple[str, ...] = ()
    """The patterns, such as `acme-*`, that an extra package's name must match. Unset: none is allowed."""
    network: tuple[str, ...] = field(default=(), repr=False)
    """The hosts that code may reach. Unset: none."""
    database_rows: int = 100_000
    """The most that one query of a database given by URL may return."""
    database_seconds: float = 45
    """How long such a query may take."""
    preload: tuple[str, ...] = PRELOADABLE
    """Which of `pandas`, `scipy`, `matplotlib` and `seaborn` are imported once, ahead of all `namespaces` and
    `landlock` sandboxes. With fewer, the first starts sooner and each is smaller, but pays for the others if it
    imports them. `workings exec` takes those that its script names."""
    spare_sandboxes: int = 2
    """Sandboxes started ahead, once a program has asked for a second one. Under `microvm`, each is a whole
    machine."""
    max_sandboxes: int | None = None
    """Live sandboxes in one program. The soft `ulimit -n` is raised to fit. Unset: one for each 16 MB of the
    machine's, container's or service's memory; 128 MB under `container`, and 640 MB under `microvm`. None is
    admitted with under 200 MB left, or an eighth if that is less."""
    sandbox_wait: float = 30
    """Seconds that one more sandbox waits for a place before `CapacityError`."""

    container_engine: str = ""
    """The program's name or path. Unset: `docker`, then `podman`, the first that answers and has the image."""
    container_runtime: str = ""
    """Such as `runc` or `runsc`. Docker must list it in `daemon.json`, and a remote Podman takes it only from
    its `containers.conf`. Unset: the engine's own."""
    container_image: str = "localhost/workings-sandbox"
    """The name that `workings prepare container` gives, and that sandboxes use."""

    microvm_kernel: str = ""
    """A kernel's file, or the folder of its unpacked package. It needs ext4 and virtio's mmio, block and
    console drivers, built in or as modules that are not compressed with zstd. Unset: the newest in `/boot`, a
    cloud kernel first."""
    microvm_accelerator: str = "auto"
    """`kvm`, `emulation`, or `auto`: KVM if a machine boots with it, else emulation."""

    ray: str = ""
    """The address of a Ray cluster, `HOST:PORT` or `auto`, for every sandbox and evaluation."""

    database_url: str = field(default="", repr=False)
    """A PostgreSQL URL, for every row and for content up to 64 KB. Unset: SQLite, in `home`."""
    blob_url: str = ""
    """For larger content: `s3://bucket/prefix`, or a `file:///folder` that every machine has. Unset: a folder
    in `home`."""

    revision: str = ""
    """The version of your code, recorded in each trace. Unset: the git commit of the current folder."""
    store_content: bool = True
    """False stores and exports runs without their questions, code, output, answers and files."""
    redact_personal_data: bool = False
    """Also redact e-mail addresses, phone and card numbers, IBANs, national ids and IP addresses."""
    retention_days: float | None = None
    """Delete each trace this long after it was stored or imported. Unset: keep everything."""


_KINDS = {each.name: each.type for each in dataclasses.fields(Settings)}
_PATHS = ("home", "cache", "python", "microvm_kernel")

# Each with its values from the loosest to the strictest. A folder's file can only tighten these.
_GUARDS: dict[str, tuple[Any, ...]] = {
    "local_only": (False, True),
    "store_content": (True, False),
    "redact_personal_data": (False, True),
    "weakest_isolation": ISOLATION_LEVELS,
}
# What else it may set before it is trusted. All that is not listed counts as unsafe.
_HARMLESS: dict[str, Callable[[Any], bool]] = {
    "model": lambda name: name == "local",
    "model_native_tools": lambda _: True,
    "revision": lambda _: True,
    "sandbox_wait": lambda _: True,
}


def load_settings(**flags: Any) -> Settings:
    """The settings in force now. A flag that is None was not given."""
    chosen = {name: value for name, value in flags.items() if value is not None}
    for variable in list(os.environ):
        if variable.startswith(_PREFIX):
            _warn_if_misspelt(variable)
    for name, kind in _KINDS.items():
        variable = _PREFIX + name.upper()
        if name not in chosen and os.environ.get(variable):
            chosen[name] = _from_text(os.environ[variable], kind, variable)
    home = Path(chosen.get("home") or Settings().home).expanduser()
    settings = Settings(**_from_files(home) | chosen)
    return dataclasses.replace(
        settings,
        home=Path(settings.home).expanduser().absolute(),
        cache=Path(settings.cache).expanduser().absolute(),
    )


def _from_files(home: Path) -> dict[str, Any]:
    here = Path(FILE_NAME)
    # A relative home is a part of the current folder, and no more the user's own than the rest of it.
    values = _of_home(home / FILE_NAME) if home.is_absolute() else _of_folder(home / FILE_NAME)
    if not os.path.lexists(here) or os.path.realpath(home) == os.path.realpath(here.parent):
        return values
    for name, value in _of_folder(here).items():
        if name in _GUARDS and name in values and _strictness(name, value) < _strictness(name, values[name]):
            _warn_of_loosening(name, here.absolute(), home / FILE_NAME)
        else:
            values[name] = value
    return values


def _of_home(file: Path) -> dict[str, Any]:
    """It holds in every folder, so it may name nothing that each folder could supply."""
    _, values = read_file(file)
    if (python := values.get("python")) and os.path.basename(python) == python:
        values["python"] = find_program(python) or python
    for name in _PATHS:
        if values.get(name) and not os.path.isabs(os.path.expanduser(values[name])):
            raise ConfigError(
                f"{name} in {file} must be an absolute path, not {str(values[name])!r}, "
                "which would be looked for in whatever folder a command is run in."
            )
    return values


def _of_folder(file: Path) -> dict[str, Any]:
    """Refuses rather than ignores: without its `home` or `model`, data would go where it was not meant to."""
    content, values = read_file(file)
    unsafe = [name for name, value in values.items() if not _is_harmless(name, value)]
    if unsafe and not is_trusted(file, content):
        command = "workings trust" if file.parent == Path() else f"workings trust {file.parent}"
        raise ConfigError(
            f"{file.absolute()} sets {', '.join(unsafe)}, and is not trusted as it now reads. Settings can run "
            f"programs outside the sandbox, send data out and delete traces. Read it, then run `{command}`."
        )
    return values


def _is_harmless(name: str, value: Any) -> bool:
    return name in _GUARDS or (name in _HARMLESS and _HARMLESS[name](value))


def _strictness(name: str, value: Any) -> int:
    if value not in _GUARDS[name]:
        raise ConfigError(f"{name} must be one of {', '.join(_GUARDS[name])}, not {value!r}.")
    return _GUARDS[name].index(value)


@functools.cache
def _warn_of_loosening(name: str, here: Path, at_home: Path) -> None:
    log.warning("%s in %r is ignored: it would loosen that in %s.", name, str(here), at_home)


@functools.cache
def _warn_if_misspelt(variable: str) -> None:
    """Says so once. It is no error, since others use the prefix too: Kubernetes sets WORKINGS_PORT."""
    names = [each.name.upper() for each in dataclasses.fields(Settings)]
    given = variable.removeprefix(_PREFIX)
    if given not in names and (close := difflib.get_close_matches(given.upper(), names, n=1, cutoff=0.75)):
        log.warning("%s is no setting, and is ignored. Did you mean %s?", variable, _PREFIX + close[0])


def read_file(path: Path) -> tuple[bytes, dict[str, Any]]:
    """Its content and its settings, from one read, so that what is trusted is what is used."""
    try:
        found = path.stat()
        if not stat.S_ISREG(found.st_mode) or found.st_size > _MOST_BYTES:
            raise ConfigError(f"Cannot read {path}: it must be a regular file of at most 1 MB.")
        content = path.read_bytes()
        values = tomllib.loads(decoded(content, path))
    except (FileNotFoundError, NotADirectoryError):
        return b"", {}
    except (OSError, ValueError, RecursionError, InputError) as error:
        raise ConfigError(f"Cannot read {path}: {error}") from error
    for name in values.keys() - _KINDS.keys():
        close = difflib.get_close_matches(name, _KINDS, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise ConfigError(f"{path} has an unknown setting, {name!r}.{hint}")
    return content, {name: _from_toml(values[name], _KINDS[name], f"{name} in {path}") for name in values}


def _from_toml(value: object, kind: Any, source: str) -> Any:
    if isinstance(value, list) and typing.get_origin(kind) is tuple:
        return tuple(str(item) for item in value)
    if isinstance(value, list | dict):
        raise ConfigError(f"{source} must be a single value, not {value!r}.")
    return _from_text(str(value), kind, source)


def _from_text(text: str, kind: Any, source: str) -> Any:
    if typing.get_origin(kind) is tuple:
        return tuple(item.strip() for item in text.split(",") if item.strip())
    kind = next((option for option in typing.get_args(kind) if option is not type(None)), kind)
    if kind in (str, Path):
        return kind(text)
    from workings import validation  # pydantic takes longer to import than `--help` takes to print

    in_words = {
        bool: validation.FlagInWords,
        int: validation.WholeNumberInWords,
        float: validation.NumberInWords,
    }
    return validation.checked(in_words[kind], text.strip(), source)
