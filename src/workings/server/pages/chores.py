"""Work that a page starts and then watches. Its result is stored, so a reload or a restart loses nothing."""

import asyncio
import contextlib
import logging
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from fastapi.responses import JSONResponse

from workings.server.failures import failure_of
from workings.server.state import State
from workings.store import Store
from workings.trace.cleaning import redactor_for
from workings.trace.values import Cleaner

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 2
_INTERRUPTED = "The server stopped before this was finished."


@dataclass
class Chore:
    trace_id: str | None
    """Its record is deleted with this trace."""
    id: str = field(default_factory=lambda: os.urandom(8).hex())
    progress: str = "Starting"

    def say(self, progress: str) -> None:
        self.progress = progress


class Chores:
    """A record has `id`, and `result` or `problem`. While it runs it has `progress` instead."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._running: dict[str, Chore] = {}

    async def start(
        self,
        store: Store,
        kind: str,
        work: Callable[[Chore], Awaitable[object]],
        held: contextlib.ExitStack,
        trace_id: str | None = None,
    ) -> str:
        """Gives its id after a short wait, so that quick work needs no page of progress.

        `held` is closed when the work ends, however it does.
        """
        chore, stored = Chore(trace_id), asyncio.Event()

        def keep(**outcome: object) -> None:
            record = {"id": chore.id} | Cleaner(redactor_for(store)).value(outcome)
            with store.traces.transaction():
                if chore.trace_id is None or store.traces.has(chore.trace_id):
                    store.resources.put(
                        kind, chore.id, record, parent=trace_id or "", trace_id=chore.trace_id
                    )

        async def run() -> None:
            try:
                with held:
                    await asyncio.to_thread(keep)
                    stored.set()
                    result = await work(chore)
                await asyncio.to_thread(keep, result=result)
            except Exception as error:
                if (failure := failure_of(error)).status == 500:
                    log.exception("A %s failed", kind)
                await asyncio.to_thread(keep, problem=str(failure))
            finally:
                stored.set()
                del self._running[chore.id]

        self._running[chore.id] = chore
        task = self._state.spawn(run())
        await stored.wait()
        await asyncio.wait([task], timeout=_PATIENCE_SECONDS)
        return chore.id

    def get(self, store: Store, kind: str, chore_id: str) -> dict[str, Any]:
        live = self._running.get(chore_id)  # first: one that ends in between has stored its result
        record = {"result": None, "problem": "", "progress": ""} | store.resources.get(kind, chore_id)
        if record["result"] is not None or record["problem"]:
            return record
        return record | ({"progress": live.progress} if live else {"problem": _INTERRUPTED})

    def progress(self, store: Store, kind: str, chore_id: str) -> JSONResponse:
        text = self.get(store, kind, chore_id)["progress"]
        return JSONResponse({"done": not text, "text": text})
