"""The event loop that all sandboxes live on, and the ways to reach it from other threads and loops.

It has a thread of its own, so output is drained and limits hold while the caller does something else.
"""

import asyncio
import atexit
import concurrent.futures
import contextlib
import os
import threading
from collections.abc import Coroutine
from typing import Any, Generic, TypeVar

from workings.errors import SandboxError
from workings.isolation.placement import Placement
from workings.isolation.routing import RoutedBackends
from workings.settings import Settings

T = TypeVar("T")


class Background:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.backends = RoutedBackends()
        self.thread = threading.Thread(target=self.loop.run_forever, name="workings-loop", daemon=True)
        self.thread.start()


_background: Background | None = None
_creating = threading.Lock()
_inherited: list[Background | None] = []


def background() -> Background:
    global _background
    if _background is None:
        with _creating:
            _background = _background or Background()
    return _background


def get_ready(settings: Settings) -> None:
    """Has the libraries for a sandbox with these settings imported, while the caller does something else."""
    run_sync(background().backends.get_ready(Placement(settings)))


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine to its end, also where a loop is running. Ctrl-C cancels it and lets it clean up."""
    if threading.current_thread() is background().thread:
        coroutine.close()
        raise SandboxError(
            "A callback cannot make a blocking call to workings. Use the async interface there."
        )
    job = _Job(coroutine)
    try:
        return job.outcome.result()
    finally:
        if not job.outcome.done():
            job.cancel()
            concurrent.futures.wait([job.outcome])


async def in_background(coroutine: Coroutine[Any, Any, T]) -> T:
    """Awaits a coroutine that must run on the background loop, from any loop."""
    if asyncio.get_running_loop() is background().loop:
        return await coroutine
    job = _Job(coroutine)
    outcome = asyncio.wrap_future(job.outcome)
    try:
        return await asyncio.shield(outcome)
    finally:
        if not outcome.done():
            job.cancel()
            with contextlib.suppress(Exception):
                await outcome


async def to_the_end(task: "asyncio.Task[Any]") -> None:
    """Waits for work that must not be left half done. A cancellation takes effect afterwards."""
    cancellation = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation


class _Job(Generic[T]):
    """Like `run_coroutine_threadsafe`, but a cancelled job's outcome is ready only once it has really ended."""

    def __init__(self, coroutine: Coroutine[Any, Any, T]) -> None:
        self.outcome: concurrent.futures.Future[T] = concurrent.futures.Future()
        self.outcome.set_running_or_notify_cancel()
        self._loop = background().loop
        self._loop.call_soon_threadsafe(self._start, coroutine)

    def cancel(self) -> None:
        # Twice deferred, so that the task has begun and can run its own clean-up.
        self._loop.call_soon_threadsafe(self._loop.call_soon, lambda: self._task.cancel())

    def _start(self, coroutine: Coroutine[Any, Any, T]) -> None:
        self._task = self._loop.create_task(self._report(coroutine))

    async def _report(self, coroutine: Coroutine[Any, Any, T]) -> None:
        try:
            self.outcome.set_result(await coroutine)
        except BaseException as error:  # SystemExit from a callback would otherwise stop the loop
            self.outcome.set_exception(error)


@atexit.register
def _shut_down() -> None:
    if _background is not None:
        with contextlib.suppress(Exception):
            asyncio.run_coroutine_threadsafe(_background.backends.close(), _background.loop).result(10)


def _forget_in_fork() -> None:
    global _background, _creating
    # Kept from the collector: closing the parent's loop here would unregister its descriptors there too.
    _inherited.append(_background)
    _background, _creating = None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_in_fork)
