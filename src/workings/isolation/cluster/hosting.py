"""A worker's side of remote jails: it starts them with its own back ends, and passes their bytes on."""

import asyncio
import contextlib
import dataclasses
from dataclasses import dataclass, field

from workings.errors import CapacityError
from workings.isolation.backend import Jail, SandboxInfo
from workings.isolation.choice import Backends
from workings.isolation.cluster.machine import free_memory_mb, on_this_worker
from workings.isolation.cluster.peer import Peer
from workings.isolation.limits import MB, Limits
from workings.isolation.placement import Placement
from workings.settings import Settings, load_settings

WINDOW_BYTES = 2 * MB
"""How far a jail may be ahead of its reader. Past that, its code waits as it would on a full pipe."""
_REPORT_SECONDS = 1


@dataclass
class _Hosted:
    jail: Jail
    unread: int = 0
    was_read: asyncio.Event = field(default_factory=asyncio.Event)
    passing_on: "asyncio.Task[None] | None" = None


class Host:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._own = load_settings()
        self._backends = Backends()
        self._hosted: dict[int, _Hosted] = {}
        self._reporting = asyncio.create_task(self._report_memory())

    async def free_memory(self) -> int:
        return free_memory_mb()

    async def launch(self, number: int, settings: Settings, limits: Limits) -> SandboxInfo:
        if not free_memory_mb():
            raise CapacityError("its memory is nearly full.")
        # The sender does the waiting, since another worker may have room first.
        settings = dataclasses.replace(on_this_worker(settings, self._own), sandbox_wait=0)
        hosted = self._hosted[number] = _Hosted(await self._backends.launch(Placement(settings), limits))
        hosted.passing_on = asyncio.create_task(self._pass_on(number, hosted))
        return hosted.jail.info

    def send(self, number: int, data: bytes) -> None:
        if hosted := self._hosted.get(number):
            hosted.jail.send(data)

    def set_busy(self, number: int, busy: bool) -> None:
        if hosted := self._hosted.get(number):
            hosted.jail.set_busy(busy)

    def was_read(self, number: int, size: int) -> None:
        if hosted := self._hosted.get(number):
            hosted.unread -= size
            hosted.was_read.set()

    async def kill(self, number: int) -> None:
        if hosted := self._hosted.pop(number, None):
            if hosted.passing_on:
                hosted.passing_on.cancel()
            await hosted.jail.kill()

    async def close(self) -> None:
        self._reporting.cancel()
        await self._backends.close()

    async def _pass_on(self, number: int, hosted: _Hosted) -> None:
        jail = hosted.jail
        with contextlib.suppress(Exception):
            while data := await jail.receive():
                # Measured now, so that the usage and the breaches arrive with the `done` that they belong to.
                self._peer.tell("arrived", number, data, jail.usage(), jail.breaches)
                hosted.unread += len(data)
                while hosted.unread >= WINDOW_BYTES:
                    hosted.was_read.clear()
                    await hosted.was_read.wait()
        self._peer.tell("arrived", number, b"", None, jail.breaches)

    async def _report_memory(self) -> None:
        while True:
            await asyncio.sleep(_REPORT_SECONDS)
            self._peer.tell("has_free", free_memory_mb())
