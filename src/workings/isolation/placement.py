"""What the settings allow a sandbox to run in: which back ends, and which Python environment."""

import os
import shutil
import sys
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Self

from workings.errors import ConfigError
from workings.isolation.runtime import Runtime, find_runtime
from workings.programs import find_program
from workings.settings import PRELOADABLE, Settings

FORKING = ("namespaces", "landlock")
"""The embedded back ends. Each is a module here with a `create(runtime)`."""
BACKENDS = (*FORKING, "container", "microvm")
"""In the order that `auto` tries them. The last two have a `create(placement)`, which may block."""
LEVELS = ("landlock", "namespaces", "container", "gvisor", "microvm")
"""What `weakest_isolation` can name, weakest first."""


@dataclass(frozen=True)
class Environment:
    python: str
    packages: tuple[str, ...]

    @classmethod
    def of(cls, settings: Settings) -> Self:
        if not settings.packages:
            return cls(_interpreter(settings.python), ())
        from workings.isolation.packages import checked

        return cls(_interpreter(settings.python), checked(settings.packages, settings.allowed_packages))


@dataclass(frozen=True)
class Placement:
    """Where a sandbox is to run. Making one checks the settings."""

    settings: Settings
    environment: Environment = field(init=False)

    def __post_init__(self) -> None:
        named, weakest = self.settings.isolation, self.settings.weakest_isolation
        if named not in ("auto", *BACKENDS):
            choices = ", ".join(("auto", *BACKENDS))
            raise ConfigError(f"There is no isolation called {named!r}. Choose from: {choices}.")
        if weakest not in LEVELS:
            raise ConfigError(f"weakest_isolation cannot be {weakest!r}. Choose from: {', '.join(LEVELS)}.")
        if named != "auto" and not self.allows(named):
            raise ConfigError(
                f"The isolation {self.level_of(named)} is weaker than the setting weakest_isolation allows ({weakest})."
            )
        if unknown := sorted(set(self.settings.preload) - set(PRELOADABLE)):
            raise ConfigError(f"preload cannot name {unknown[0]!r}. Choose from: {', '.join(PRELOADABLE)}.")
        object.__setattr__(self, "environment", Environment.of(self.settings))

    @property
    def candidates(self) -> tuple[str, ...]:
        """The back ends to try, in order."""
        if self.settings.isolation != "auto":
            return (self.settings.isolation,)
        if sys.platform != "linux":
            return ("container",) if self.allows("container") else ("microvm",)
        allowed = tuple(filter(self.allows, BACKENDS))
        return FORKING if allowed == BACKENDS else allowed

    @property
    def can_lend(self) -> bool:
        """Whether its jail can read a large file on this machine's disk."""
        return not self.settings.ray and set(self.candidates) <= set(FORKING)

    @property
    def container_runtime(self) -> str:
        """Empty for the engine's default."""
        return self.settings.container_runtime or (
            "runsc" if self.settings.weakest_isolation == "gvisor" else ""
        )

    @property
    def microvm_accelerator(self) -> str:
        """Emulation is no strong boundary, so whoever asks for one gets it only by name."""
        named = self.settings.microvm_accelerator
        return "kvm" if named == "auto" and self.settings.weakest_isolation != LEVELS[0] else named

    def level_of(self, backend: str) -> str:
        return "gvisor" if backend == "container" and self.is_gvisor(self.container_runtime) else backend

    @staticmethod
    def is_gvisor(runtime: str) -> bool:
        return PurePath(runtime).name.startswith("runsc")

    def allows(self, backend: str) -> bool:
        return LEVELS.index(self.level_of(backend)) >= LEVELS.index(self.settings.weakest_isolation)

    def options_of(self, backend: str) -> tuple[object, ...]:
        """All that makes one instance of a back end differ from another."""
        own = [value for name, value in vars(self.settings).items() if name.startswith(f"{backend}_")]
        own.append(frozenset(self.settings.preload) if backend in FORKING else self.settings.cache)
        resolved = self.microvm_accelerator if backend == "microvm" else self.level_of(backend)
        return (backend, resolved, self.environment, *own)


def host_runtime(placement: Placement) -> Runtime:
    """The Python environment on this machine, with any added packages. The first call takes seconds."""
    settings, environment = placement.settings, placement.environment
    runtime = find_runtime(environment.python, settings.cache)
    if environment.packages:
        from workings.isolation.packages import with_packages

        runtime = with_packages(runtime, environment.packages, settings.cache)
    runtime = replace(runtime, preloaded=settings.preload)
    home = os.path.realpath(settings.home)
    for visible in runtime.visible_paths()[0]:
        if f"{home}/".startswith(f"{visible}/"):
            raise ConfigError(
                f"Sandboxes can read {visible}, and so the traces in {home}. Move WORKINGS_HOME."
            )
    return runtime


def _interpreter(python: str) -> str:
    """From an environment's folder, an interpreter's path or its name. A link is kept: it selects the environment."""
    if not python:
        return os.path.abspath(sys.executable)
    path = os.path.expanduser(python)
    # A name on PATH comes before a folder of that name, which the current folder could supply.
    found = find_program(path) if os.path.basename(path) == path else None
    if not found and (os.path.dirname(path) or os.path.isdir(path)):
        found = shutil.which(os.path.join(path, "bin", "python") if os.path.isdir(path) else path)
    if found is None:
        raise ConfigError(f"{python} is neither a Python interpreter nor the folder of an environment.")
    return os.path.abspath(found)
