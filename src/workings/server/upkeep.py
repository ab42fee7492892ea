"""Does the store's chores as they come due."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from workings.errors import StoreError
from workings.server.keys import LOCAL
from workings.server.state import State
from workings.store import Store
from workings.store.chores import Chore

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 0.25
_LONGEST_WAIT = 3600


@dataclass(frozen=True)
class Duty:
    kind: str
    do: Callable[[Store, Chore], float | None]
    """It runs in a thread, and may give the seconds after which it is due again. If it raises, it is tried later."""
    at_once: int = 1
    seconds: float = 60
    """After which those that were taken at once count as abandoned."""


class Upkeep:
    def __init__(self, state: State) -> None:
        self._state = state
        self._tasks: list[asyncio.Task[None]] = []

    def start(self, *duties: Duty) -> None:
        self._tasks += [asyncio.create_task(self._keep_doing(duty)) for duty in duties]

    async def close(self) -> None:
        """What was taken and not begun is given back."""
        await asyncio.gather(*self._tasks)

    async def _keep_doing(self, duty: Duty) -> None:
        while not self._state.jobs.draining:
            try:
                if await asyncio.to_thread(self._do_some, duty):
                    continue
            except StoreError as error:  # /health tells of it
                log.debug("No chore could be taken: %s", error)
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)

    def _do_some(self, duty: Duty) -> bool:
        queue = self._state.store_of(LOCAL).chores
        taken: Sequence[Chore] = queue.take(duty.kind, duty.at_once, duty.seconds)
        by_wait: dict[float | None, list[Chore]] = defaultdict(list)
        for chore in taken:
            try:
                wait = 0 if self._state.jobs.draining else duty.do(self._state.store_of(chore.owner), chore)
            except Exception:
                log.exception("Could not %s %s", chore.kind, chore.id, extra={"owner": chore.owner})
                wait = min(2**chore.tries, _LONGEST_WAIT)
            by_wait[wait].append(chore)
        for wait, chores in by_wait.items():
            queue.finish(chores, again_in=wait)
        return bool(taken)
