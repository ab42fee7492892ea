"""Keeps a few jails started ahead, so that a new sandbox need not wait for its forks. None is ever reused."""

import asyncio
import collections
import contextlib
import dataclasses
from dataclasses import dataclass, field

from workings.errors import WorkingsError
from workings.isolation.backend import Backend, Jail
from workings.isolation.limits import Limits

_KINDS_KEPT = 2
_PAUSE = 0.05
"""Before refilling, so that the fork does not compete with the first cell of the sandbox just handed out."""


@dataclass
class _Shelf:
    jails: collections.deque[Jail] = field(default_factory=collections.deque)
    filling: asyncio.Task[None] | None = None
    requests: int = 0


class Spares:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._shelves: dict[Limits, _Shelf] = {}

    async def launch(self, limits: Limits, count: int) -> Jail:
        # The host enforces these three, so they do not make a jail different.
        kind = dataclasses.replace(limits, timeout=1, idle_timeout=1, upload_mb=1)
        shelf = self._shelves[kind] = self._shelves.pop(kind, _Shelf())
        shelf.requests += 1
        while len(self._shelves) > _KINDS_KEPT:
            await _empty(self._shelves.pop(next(iter(self._shelves))))
        jail = (count and await _take(shelf)) or await self.backend.launch(kind, ahead=False)
        # A program that makes only one sandbox never pays for more.
        wanted = shelf.requests > 1 and self._shelves.get(kind) is shelf
        if wanted and count and (shelf.filling is None or shelf.filling.done()):
            shelf.filling = asyncio.create_task(self._fill(shelf, kind, count))
        return jail

    async def close(self) -> None:
        while self._shelves:
            await _empty(self._shelves.popitem()[1])
        await self.backend.close()

    async def _fill(self, shelf: _Shelf, limits: Limits, count: int) -> None:
        with contextlib.suppress(WorkingsError, OSError):  # the next caller meets the same fault, and is told
            while len(shelf.jails) < count:
                requests = shelf.requests
                await asyncio.sleep(_PAUSE)
                # While requests keep coming, a spare would only take the processor from them.
                if shelf.requests == requests:
                    shelf.jails.append(await self.backend.launch(limits, ahead=True))


async def _take(shelf: _Shelf) -> Jail | None:
    while shelf.jails:
        if (jail := shelf.jails.popleft()).is_alive():
            return jail
        await jail.kill()
    return None


async def _empty(shelf: _Shelf) -> None:
    if shelf.filling:
        shelf.filling.cancel()
        await asyncio.wait([shelf.filling])
    while shelf.jails:
        await shelf.jails.pop().kill()
