"""Settings: flags first, then `WORKINGS_*` variables, then `workings.toml`."""

import dataclasses
import difflib
import functools
import logging
import os
import tomllib
import typing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs

from workings.errors import ConfigError

log = logging.getLogger(__name__)

FILE_NAME = "workings.toml"
_PREFIX = "WORKINGS_"
_BOOLEANS = {
    "1": True,
    "true": True,
    "yes": True,
    "on": True,
    "0": False,
    "false": False,
    "no": False,
    "off": False,
}


@dataclass(frozen=True)
class Settings:
    """Each field is also a key of the file and, in capitals after `WORKINGS_`, a variable."""

    home: Path = field(default_factory=lambda: platformdirs.user_data_path("workings"))
    cache: Path = field(default_factory=lambda: platformdirs.user_cache_path("workings"))

    model: str = "local"
    local_only: bool = False
    # None leaves each of these four to the model's own default.
    model_native_tools: bool | None = None
    model_sees_images: bool | None = None
    model_context_tokens: int | None = None
    model_threads: int | None = None
    instructions: str = ""

    isolation: str = "auto"
    weakest_isolation: str = "landlock"
    python: str = ""
    packages: tuple[str, ...] = ()
    allowed_packages: tuple[str, ...] = ()
    network: tuple[str, ...] = field(default=(), repr=False)
    spare_sandboxes: int = 2
    max_sandboxes: int | None = None
    sandbox_wait: float = 30

    container_engine: str = ""
    container_runtime: str = ""
    container_image: str = "localhost/workings-sandbox"

    microvm_kernel: str = ""
    microvm_accelerator: str = "auto"

    ray: str = ""

    database_url: str = field(default="", repr=False)
    blob_url: str = ""

    revision: str = ""
    store_content: bool = True
    redact_personal_data: bool = False
    retention_days: float | None = None


def load_settings(**flags: Any) -> Settings:
    """The settings in force now. A flag that is None was not given."""
    kinds = {each.name: each.type for each in dataclasses.fields(Settings)}
    chosen = {name: value for name, value in flags.items() if value is not None}
    for variable in list(os.environ):
        if variable.startswith(_PREFIX):
            _warn_if_misspelt(variable)
    for name, kind in kinds.items():
        variable = _PREFIX + name.upper()
        if name not in chosen and os.environ.get(variable):
            chosen[name] = _from_text(os.environ[variable], kind, variable)
    home = Path(chosen.get("home") or Settings().home).expanduser()
    for path in (Path(FILE_NAME), home / FILE_NAME):
        chosen = _read_file(path, kinds) | chosen
    settings = Settings(**chosen)
    return dataclasses.replace(
        settings,
        home=Path(settings.home).expanduser().absolute(),
        cache=Path(settings.cache).expanduser().absolute(),
    )


@functools.cache
def _warn_if_misspelt(variable: str) -> None:
    """Says so once. It is no error, since others use the prefix too: Kubernetes sets WORKINGS_PORT."""
    names = [each.name.upper() for each in dataclasses.fields(Settings)]
    given = variable.removeprefix(_PREFIX)
    if given not in names and (close := difflib.get_close_matches(given.upper(), names, n=1, cutoff=0.75)):
        log.warning("%s is no setting, and is ignored. Did you mean %s?", variable, _PREFIX + close[0])


def _read_file(path: Path, kinds: dict[str, Any]) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise ConfigError(f"Cannot read {path}: {error}") from error
    for name in values.keys() - kinds.keys():
        close = difflib.get_close_matches(name, kinds, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise ConfigError(f"{path} has an unknown setting, {name!r}.{hint}")
    return {name: _from_toml(value, kinds[name], f"{name} in {path}") for name, value in values.items()}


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
    try:
        return _BOOLEANS[text.strip().lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
        raise ConfigError(f"{source} must be {wanted}, not {text!r}.") from None
