"""The live sandboxes of a server, within a limit for each owner."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Iterator
from typing import Any, Self, TypeVar

from workings.errors import CapacityError
from workings.sandbox import AsyncSandbox
from workings.sandbox.sync import SandboxOptions
from workings.sessions.jobs import Jobs
from workings.sessions.ledger import Ledger, Place
from workings.store import Store

T = TypeVar("T")
S = TypeVar("S", bound="Session")


class Session:
    """A sandbox, and the work that runs in it. A door's subclass adds what it must remember with it."""

    def __init__(self, pool: "Pool", owner: str, name: Hashable, box: AsyncSandbox) -> None:
        self.owner, self.name, self.box = owner, name, box
        self.resting_since: float | None = None
        self.place: int | None = None
        self.before_closing: Callable[[], Awaitable[None]] | None = None
        self._pool = pool
        self._tasks: set[asyncio.Task[Any]] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._closing: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.end()

    @property
    def has_ended(self) -> bool:
        return self._closing is not None

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """It is cancelled when the session ends."""
        task = self._pool.jobs.spawn(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def stop_work(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def end_in(self, seconds: float, instead: Callable[[], object] | None = None) -> None:
        self.wake()
        self._timer = asyncio.get_running_loop().call_later(seconds, instead or self.end)

    def rest(self, seconds: float) -> None:
        """Unless it is woken, it ends after so long, or as soon as its owner needs the room."""
        self.end_in(seconds)
        self.resting_since = time.monotonic()
        self._pool.ledger.note_rest(self.place, self.resting_since)

    def wake(self) -> None:
        if self.resting_since:
            self._pool.ledger.note_rest(self.place, None)
        self.resting_since = None
        if self._timer:
            self._timer.cancel()

    def end(self) -> asyncio.Future[None]:
        """It is out of reach at once. The result comes when its processes have ended."""
        if self._closing is None:
            self.wake()
            self._closing = asyncio.create_task(self._close())
            self._pool.forget(self, self._closing)
        return asyncio.shield(self._closing)

    async def _close(self) -> None:
        try:
            await self.stop_work()
            if self.before_closing:
                await self.before_closing()
        finally:
            await self.box.close()


class Pool:
    def __init__(
        self,
        jobs: Jobs,
        options: SandboxOptions,
        limit_of: Callable[[str], int],
        ledger: Ledger | None = None,
    ) -> None:
        self.jobs, self._options, self._limit_of = jobs, options, limit_of
        self.ledger = ledger or Ledger()
        self.ask_to_give_way: Callable[[Place], object] = lambda place: self.give_way(place.number)
        self.new_id: Callable[[], str | None] = lambda: None
        """A server of several processes sets these two."""
        self._sessions: dict[Hashable, Session] = {}
        self._closing: set[asyncio.Task[None]] = set()

    def __len__(self) -> int:
        return len(self._sessions)

    def find(self, kind: type[S], name: Hashable) -> S | None:
        found = self._sessions.get(name)
        return found if isinstance(found, kind) else None

    def of(self, kind: type[S], owner: str | None = None) -> list[S]:
        return [
            each
            for each in [*self._sessions.values()]
            if isinstance(each, kind) and owner in (None, each.owner)
        ]

    async def open(
        self,
        kind: type[S],
        store: Store,
        options: SandboxOptions,
        name: Hashable = None,
        fill: Callable[[AsyncSandbox], Awaitable[None]] | None = None,
    ) -> S:
        """A started one. Unless it is given a name that no live one has, it is found by its sandbox's id."""
        place = self._take_place(store.owner)
        async with contextlib.AsyncExitStack() as on_failure:
            on_failure.callback(self.ledger.give_back, place)
            box = AsyncSandbox(**self._options | SandboxOptions(_store=store, _id=self.new_id()) | options)
            on_failure.push_async_callback(box.close)
            if fill:
                await fill(box)
            await box.start()
            on_failure.pop_all()
        session = kind(self, store.owner, name or box.id, box)
        self._sessions[session.name], session.place = session, place
        return session

    @contextlib.contextmanager
    def place(self, owner: str) -> Iterator[None]:
        """Counts as one sandbox."""
        place = self._take_place(owner)
        try:
            yield
        finally:
            self.ledger.give_back(place)

    def _take_place(self, owner: str) -> int:
        """At the limit, the owner's session that has rested longest gives way."""
        number, giving_way = self.ledger.take_place(owner, limit := self._limit_of(owner))
        if number is None:
            raise CapacityError(f"This key has {limit} live sandboxes, which is the limit. Close one first.")
        if giving_way:
            self.ask_to_give_way(giving_way)
        return number

    def give_way(self, place: int) -> None:
        for session in self.of(Session):
            if session.place == place and session.resting_since:
                session.end()
            elif session.place == place:  # it was woken while the request was on its way
                session.place, _ = self.ledger.take_place(session.owner)

    def forget(self, session: Session, closing: asyncio.Task[None]) -> None:
        self._closing.add(closing)
        closing.add_done_callback(self._closing.discard)
        del self._sessions[session.name]
        self.ledger.give_back(session.place)

    async def close(self) -> None:
        for session in [*self._sessions.values()]:
            session.end()
        await asyncio.gather(*self._closing, return_exceptions=True)
        self.ledger.close()
