"""Does the store's chores as they come due."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from workings.agent.agent import in_daemon_thread
from workings.errors import StoreError, WorkingsError
from workings.server.keys import LOCAL
from workings.server.state import State
from workings.store import Store
from workings.store.chores import Chore

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_TO_FINISH = 5
_LONGEST_WAIT = 3600


@dataclass(frozen=True)
class Duty:
    kind: str
    do: Callable[[Store, Sequence[Chore]], Mapping[str, float | None]]
    """It runs in a thread, on some of one owner's. It gives the seconds after which any is due again, by its id.
    If it raises, they are all tried later."""
    at_once: int = 1
    seconds: float = 60
    """After which those that were taken at once count as abandoned."""


class Upkeep:
    def __init__(self, state: State) -> None:
        self._state = state
        self._tasks: list[asyncio.Task[None]] = []

    def start(self, *duties: Duty) -> None:
        self._closing = asyncio.get_running_loop().create_future()
        self._tasks += [asyncio.create_task(self._keep_doing(duty)) for duty in duties]

    async def close(self) -> None:
        """What is still under way after a moment is left, and comes up again."""
        if self._tasks:
            self._closing.set_result(None)
            for task in (await asyncio.wait(self._tasks, timeout=_SECONDS_TO_FINISH))[1]:
                task.cancel()

    async def _keep_doing(self, duty: Duty) -> None:
        while not self._state.jobs.draining:
            try:
                if await in_daemon_thread(partial(self._do_some, duty)):
                    continue
            except StoreError as error:  # /health tells of it
                log.debug("No chore could be taken: %s", error)
            await asyncio.wait([self._closing], timeout=_SECONDS_BETWEEN_LOOKS)

    def _do_some(self, duty: Duty) -> bool:
        queue = self._state.store_of(LOCAL).chores
        taken: Sequence[Chore] = queue.take(duty.kind, duty.at_once, duty.seconds)
        by_owner: dict[str, list[Chore]] = defaultdict(list)
        for chore in taken:
            by_owner[chore.owner].append(chore)
        for owner, chores in by_owner.items():
            waits: Mapping[str, float | None]
            try:
                waits = duty.do(self._state.store_of(owner), chores)
            except Exception as error:
                is_expected = isinstance(error, WorkingsError)
                log.error(
                    "Could not %s: %s", duty.kind, error, exc_info=not is_expected, extra={"owner": owner}
                )
                waits = {chore.id: min(2 ** min(chore.tries, 20), _LONGEST_WAIT) for chore in chores}
            for wait in {None, *waits.values()}:
                if those := [chore for chore in chores if waits.get(chore.id) == wait]:
                    queue.finish(those, again_in=wait)
        return bool(taken)


def one_by_one(
    do: Callable[[Store, Chore], float | None],
) -> Callable[[Store, Sequence[Chore]], dict[str, float | None]]:
    return lambda store, chores: {chore.id: do(store, chore) for chore in chores}
