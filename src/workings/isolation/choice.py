"""Picks a back end that works on this machine, and keeps it for later sandboxes."""

import asyncio
import collections
import importlib
import os
import shutil
import sys
from dataclasses import dataclass, field
from typing import Self

from workings.errors import ConfigError, IsolationError
from workings.isolation.backend import Jail
from workings.isolation.capacity import Capacity
from workings.isolation.limits import Limits
from workings.isolation.runtime import Runtime, find_runtime
from workings.isolation.spares import Spares
from workings.settings import Settings

BACKENDS = ("namespaces", "landlock")
"""Strongest first. Each is a module here with a `create(runtime)`."""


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
        if self.settings.isolation not in ("auto", *BACKENDS):
            choices = ", ".join(("auto", *BACKENDS))
            raise ConfigError(
                f"There is no isolation called {self.settings.isolation!r}. Choose from: {choices}."
            )
        object.__setattr__(self, "environment", Environment.of(self.settings))


Key = tuple[str, Environment]


class Backends:
    def __init__(self) -> None:
        self._capacity = Capacity()
        self._runtimes: dict[Environment, Runtime] = {}
        self._preparing: dict[Environment, asyncio.Lock] = collections.defaultdict(asyncio.Lock)
        self._backends: dict[Key, Spares] = {}
        self._proven: set[Key] = set()
        self._refusals: dict[Key, str] = {}

    async def launch(self, placement: Placement, limits: Limits) -> Jail:
        if sys.platform != "linux":
            raise IsolationError("Sandboxes need Linux. Nothing was run.")
        capacity = self._capacity
        await capacity.take(placement.settings.max_sandboxes, placement.settings.sandbox_wait)
        try:
            jail = await self._launch(placement, limits)
        except BaseException:
            capacity.give_back()
            raise
        jail.ended.add_done_callback(lambda _: capacity.give_back())
        return jail

    async def close(self) -> None:
        for backend in list(self._backends.values()):
            await backend.close()

    async def _launch(self, placement: Placement, limits: Limits) -> Jail:
        settings, runtime = placement.settings, await self._runtime(placement)
        causes = {}
        for name in BACKENDS if settings.isolation == "auto" else (settings.isolation,):
            key = (name, placement.environment)
            if key not in self._refusals:
                try:
                    if key not in self._backends:
                        module = importlib.import_module(f"workings.isolation.{name}")
                        self._backends[key] = Spares(module.create(runtime))
                    jail = await self._backends[key].launch(limits, settings.spare_sandboxes)
                except IsolationError as error:
                    # A back end that has worked is short of something now; a weaker one is no answer to that.
                    if key in self._proven:
                        raise IsolationError(f"The sandbox could not start: {error}") from error
                    self._refusals.setdefault(key, str(error))
                    if failed := self._backends.pop(key, None):
                        await failed.close()
                else:
                    self._proven.add(key)
                    return jail
            causes[name] = self._refusals[key]
        listed = "; ".join(f"{name}: {cause}" for name, cause in causes.items())
        raise IsolationError(
            f"No sandbox can be set up here, so nothing was run ({listed}). `workings doctor` says how to mend it.",
            causes,
        )

    async def _runtime(self, placement: Placement) -> Runtime:
        async with self._preparing[placement.environment]:
            if placement.environment not in self._runtimes:
                self._runtimes[placement.environment] = await asyncio.to_thread(_prepare, placement)
        return self._runtimes[placement.environment]


def _prepare(placement: Placement) -> Runtime:
    settings, environment = placement.settings, placement.environment
    runtime = find_runtime(environment.python, settings.cache)
    if environment.packages:
        from workings.isolation.packages import with_packages

        runtime = with_packages(runtime, environment.packages, settings.cache)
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
        return sys.executable
    path = os.path.expanduser(python)
    found = shutil.which(os.path.join(path, "bin", "python") if os.path.isdir(path) else path)
    if found is None:
        raise ConfigError(f"{python} is neither a Python interpreter nor the folder of an environment.")
    return os.path.abspath(found)
