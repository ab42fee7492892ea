"""Where tools run: never on the loop that enforces the sandboxes' limits."""

import asyncio
import functools
import inspect
import os
import queue
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

callers_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("workings_callers_loop", default=None)
"""The user's own loop, while it awaits a cell. Their coroutines may hold connections that belong to it."""

_IDLE_SECONDS = 30


def tools_loop() -> asyncio.AbstractEventLoop:
    with _starting:
        return _loop_of(os.getpid())


_starting = threading.Lock()


@functools.cache
def _loop_of(pid: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="workings-tools", daemon=True).start()
    return loop


async def on_loop(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    if loop is asyncio.get_running_loop():
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


class Workers:
    """Threads for plain functions. Unlike an executor's, one that hangs holds up neither others nor the exit."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    async def run(self, work: Callable[[], T]) -> T:
        future: Future[T] = Future()
        self._jobs.put((work, future))
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, name="workings-tool", daemon=True).start()
        return await asyncio.wrap_future(future)

    def _serve(self) -> None:
        while True:
            try:
                work, future = self._jobs.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                if self._idle.acquire(blocking=False):
                    return
                continue
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except BaseException as error:
                    future.set_exception(error if _can_be_awaited(error) else RuntimeError(repr(error)))
            self._idle.release()


def _can_be_awaited(error: BaseException) -> bool:
    return isinstance(error, Exception) and not isinstance(error, StopIteration)


def _spent(result: Any) -> Any:
    return list(result) if isinstance(result, Iterator) else result


_workers = functools.cache(lambda pid: Workers())


async def call_users(function: Callable[[], Any], *, is_async: bool) -> Any:
    """Calls the user's function, of either kind, and waits for what it gives."""
    result = function() if is_async else await _workers(os.getpid()).run(lambda: _spent(function()))
    if inspect.iscoroutine(result):
        return await on_loop(callers_loop.get() or tools_loop(), _contained(result))
    return result


async def _contained(work: Coroutine[Any, Any, T]) -> T:
    try:
        return await work
    except (SystemExit, asyncio.CancelledError) as error:  # these would stop the loop, or leave no answer
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise RuntimeError(repr(error)) from error
