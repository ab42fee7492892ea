"""Picks a back end that works on this machine, and keeps it for later sandboxes."""

import asyncio
import collections
import contextlib
import dataclasses
import importlib
import sys
from typing import TYPE_CHECKING, cast

from workings.errors import IsolationError, WorkingsError
from workings.isolation.backend import Jail
from workings.isolation.capacity import Capacity
from workings.isolation.limits import Limits
from workings.isolation.placement import FORKING, Placement, host_runtime
from workings.isolation.spares import Spares

if TYPE_CHECKING:
    from workings.isolation.forked import ForkingBackend

Key = tuple[object, ...]


class Backends:
    def __init__(self) -> None:
        self.worker = ""
        """This machine's name, while it works for a cluster."""
        self._capacity = Capacity()
        self._creating: dict[Key, asyncio.Lock] = collections.defaultdict(asyncio.Lock)
        self._backends: dict[Key, Spares] = {}
        self._proven: set[Key] = set()
        self._refusals: dict[Key, str] = {}

    async def launch(self, placement: Placement, limits: Limits) -> Jail:
        capacity = self._capacity
        likely = next((n for n in placement.candidates if placement.options_of(n) not in self._refusals), "")
        await capacity.take(likely, placement.settings.max_sandboxes, placement.settings.sandbox_wait)
        try:
            jail = await self._launch(placement, limits)
        except BaseException:
            capacity.give_back(likely)
            raise
        jail.ended.add_done_callback(lambda _: capacity.give_back(likely))
        if self.worker:
            jail.info = dataclasses.replace(jail.info, worker=self.worker)
        return jail

    async def get_ready(self, placement: Placement) -> None:
        """Starts the template of a sandbox that is about to be asked for. That one is told of any fault."""
        name = placement.candidates[0]
        if name in FORKING and not placement.settings.ray:
            with contextlib.suppress(WorkingsError):
                spares = await self._backend(name, placement.options_of(name), placement)
                await cast("ForkingBackend", spares.backend).begin_template()

    async def close(self) -> None:
        for backend in list(self._backends.values()):
            await backend.close()

    async def _launch(self, placement: Placement, limits: Limits) -> Jail:
        causes = {}
        for name in placement.candidates:
            key = placement.options_of(name)
            if (cause := self._refusals.get(key)) is None:
                try:
                    backend = await self._backend(name, key, placement)
                    jail = await backend.launch(limits, placement.settings.spare_sandboxes)
                except IsolationError as error:
                    # A back end that has worked is short of something now; a weaker one is no answer to that.
                    if key in self._proven:
                        raise IsolationError(f"The sandbox could not start: {error}") from error
                    cause = self._refusals.setdefault(key, str(error))
                    if failed := self._backends.pop(key, None):
                        await failed.close()
                else:
                    self._proven.add(key)
                    return jail
            causes[name] = cause
        # An engine can be started and an image prepared while this program runs.
        for name in causes.keys() - FORKING:
            self._refusals.pop(placement.options_of(name), None)
        listed = "; ".join(f"{name}: {cause}" for name, cause in causes.items())
        raise IsolationError(
            f"No sandbox can be set up here, so nothing was run ({listed}). `workings doctor` says how to mend it.",
            causes,
        )

    async def _backend(self, name: str, key: Key, placement: Placement) -> Spares:
        if name != "container" and sys.platform != "linux":
            raise IsolationError("it needs Linux")
        async with self._creating[key]:
            if key not in self._backends:
                create = importlib.import_module(f"workings.isolation.{name}").create
                if name in FORKING:
                    backend = create(await asyncio.to_thread(host_runtime, placement))
                else:
                    backend = await asyncio.to_thread(create, placement)
                self._backends[key] = Spares(backend)
            return self._backends[key]
