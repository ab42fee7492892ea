"""The spans that have come for each trace. OTLP never says that a trace is whole, so more may follow."""

import os
from dataclasses import dataclass, field
from typing import Any

from workings.store import Store

Held = dict[str, dict[str, Any]]
"""Redacted spans as JSON data, by their id."""

MOST_WAITING = 1000
REBUILD = "rebuild the trace"
_MOST_WAITING_BYTES = 64 << 20
_ALWAYS_REBUILT = 32
"""Spans. A smaller trace is made anew for each request."""
_SPANS_A_SECOND_OF_DELAY = 100
_SPANS, _WAITING, _TALLY, _LATE = "otlp_spans", "otlp_waiting", "otlp_tally", "otlp_late"


class Overtaken(Exception):
    """Another process has made the trace anew in the meantime."""


@dataclass(frozen=True)
class Found:
    spans: Held = field(default_factory=dict)
    """Those that the trace was last made of."""
    late: dict[str, Held] = field(default_factory=dict)
    """The batches that have been put off since."""
    tally: dict[str, Any] | None = None

    @property
    def all(self) -> Held:
        return {name: span for batch in (*self.late.values(), self.spans) for name, span in batch.items()}


class StoredSpans:
    """Those of a stored trace are deleted with it. The others wait, and the oldest make room."""

    _more_are_waiting = False

    def get(self, store: Store, trace_id: str) -> Found:
        tally = store.resources.find(_TALLY, trace_id)  # first, so that any change after it shows
        late = store.resources.list(_LATE, parent=trace_id) if tally else ()
        spans = store.resources.find(_SPANS, trace_id) or {}
        return Found(spans, {batch["id"]: batch["spans"] for batch in late}, tally)

    def put_off(self, store: Store, trace_id: str, new: Held) -> bool:
        """Keeps a few more spans of a large trace for later, since making it anew for each would cost their square."""
        tally = store.resources.find(_TALLY, trace_id)
        if not tally or tally["is_full"] or tally["spans"] < max(_ALWAYS_REBUILT, 4 * len(new)):
            return False
        if _has_root(new) and not tally["has_root"]:  # it ends last, so someone may be about to look
            return False
        batch: dict[str, Any] = {"id": os.urandom(12).hex(), "spans": new}
        with store.traces.transaction():
            store.resources.put(_LATE, batch["id"], batch, parent=trace_id, trace_id=trace_id)
            store.chores.add(REBUILD, [trace_id], seconds=max(1, tally["spans"] / _SPANS_A_SECOND_OF_DELAY))
        return True

    def keep(self, store: Store, trace_id: str, found: Found, spans: Held, size: int, *, waits: bool) -> None:
        with store.traces.transaction():
            store.resources.put(_SPANS, trace_id, spans, trace_id=trace_id)
            if store.resources.find(_TALLY, trace_id) != found.tally:
                raise Overtaken
            tally = {"spans": len(spans), "has_root": _has_root(spans), "is_full": False}
            store.resources.put(_TALLY, trace_id, tally, trace_id=trace_id)
            if found.late:
                store.resources.discard(_LATE, found.late)
            if waits:
                store.resources.put(_WAITING, trace_id, {"id": trace_id, "size": size})
            elif found.spans:
                store.resources.discard(_WAITING, [trace_id])
        self._more_are_waiting |= waits

    def refuse_more(self, store: Store, trace_id: str, found: Found) -> None:
        """Drops what was put off. From now on each request is tried at once, and so is told."""
        with store.traces.transaction():
            store.resources.discard(_LATE, found.late)
            if found.tally:
                store.resources.put(_TALLY, trace_id, found.tally | {"is_full": True}, trace_id=trace_id)

    def trim(self, store: Store) -> None:
        if not self._more_are_waiting:
            return
        self._more_are_waiting = False
        size, oldest = 0, []
        for count, each in enumerate(store.resources.list(_WAITING), 1):
            if (size := size + each["size"]) > _MOST_WAITING_BYTES or count > MOST_WAITING:
                oldest.append(each["id"])
        for kind in (_SPANS, _TALLY, _WAITING) if oldest else ():
            store.resources.discard(kind, oldest)


class RememberedSpans:
    """One owner's, for when `store_content` is off and no span may reach the disk as it came."""

    def __init__(self) -> None:
        self._traces: dict[str, tuple[Held, int]] = {}
        self._size = 0

    def get(self, store: Store, trace_id: str) -> Found:
        return Found(self._traces.get(trace_id, ({}, 0))[0])

    def put_off(self, store: Store, trace_id: str, new: Held) -> bool:
        """A restart would lose them."""
        return False

    def keep(self, store: Store, trace_id: str, found: Found, spans: Held, size: int, *, waits: bool) -> None:
        self._size += size - self._traces.pop(trace_id, ({}, 0))[1]
        self._traces[trace_id] = spans, size

    def trim(self, store: Store) -> None:
        """They stay until newer ones need the room."""
        while self._size > _MOST_WAITING_BYTES or len(self._traces) > MOST_WAITING:
            self._size -= self._traces.pop(next(iter(self._traces)))[1]

    def refuse_more(self, store: Store, trace_id: str, found: Found) -> None:
        """Nothing was put off."""


def _has_root(spans: Held) -> bool:
    return any(span["parent_id"] is None for span in spans.values())
