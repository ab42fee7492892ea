"""Picks a back end that works on this machine, and keeps it for later sandboxes."""

import asyncio
import importlib
import sys
from dataclasses import dataclass
from pathlib import Path

from workings.errors import ConfigError, IsolationError
from workings.isolation.backend import Jail
from workings.isolation.limits import Limits
from workings.isolation.runtime import Runtime, find_runtime
from workings.isolation.spares import Spares

BACKENDS = ("namespaces", "landlock")
"""Strongest first. Each is a module here with a `create(runtime)`."""


@dataclass(frozen=True)
class Placement:
    """Where a sandbox is to run."""

    isolation: str
    python: str
    cache: Path
    spares: int

    def __post_init__(self) -> None:
        if self.isolation not in ("auto", *BACKENDS):
            choices = ", ".join(("auto", *BACKENDS))
            raise ConfigError(f"There is no isolation called {self.isolation!r}. Choose from: {choices}.")


class Backends:
    def __init__(self) -> None:
        self._runtimes: dict[str, Runtime] = {}
        self._backends: dict[tuple[str, str], Spares] = {}
        self._proven: set[tuple[str, str]] = set()
        self._refusals: dict[tuple[str, str], str] = {}
        self._surveying = asyncio.Lock()

    async def launch(self, placement: Placement, limits: Limits) -> Jail:
        if sys.platform != "linux":
            raise IsolationError("Sandboxes need Linux. Nothing was run.")
        causes = {}
        for name in BACKENDS if placement.isolation == "auto" else (placement.isolation,):
            key = (name, placement.python)
            if key not in self._refusals:
                try:
                    jail = await (await self._backend(name, placement)).launch(limits, placement.spares)
                except IsolationError as error:
                    # A back end that has worked is short of something now; a weaker one is no answer to that.
                    if key in self._proven:
                        raise IsolationError(f"The sandbox could not start: {error}") from error
                    self._refusals[key] = str(error)
                    if failed := self._backends.pop(key, None):
                        await failed.close()
                else:
                    self._proven.add(key)
                    return jail
            causes[name] = self._refusals[key]
        listed = "; ".join(f"{name}: {cause}" for name, cause in causes.items())
        raise IsolationError(
            f"No sandbox can be set up here, so nothing was run ({listed}). "
            "`workings doctor` says how to mend it.",
            causes,
        )

    async def close(self) -> None:
        for backend in list(self._backends.values()):
            await backend.close()

    async def _backend(self, name: str, placement: Placement) -> Spares:
        key = (name, placement.python)
        async with self._surveying:
            if placement.python not in self._runtimes:
                found = await asyncio.to_thread(find_runtime, placement.python, placement.cache)
                self._runtimes[placement.python] = found
        if key not in self._backends:
            module = importlib.import_module(f"workings.isolation.{name}")
            self._backends[key] = Spares(module.create(self._runtimes[placement.python]))
        return self._backends[key]
