"""Makes one stored, audited trace of the spans that an exporter sends in any order, and perhaps twice."""

import asyncio
import contextlib
import hashlib
import json
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from workings.errors import InputError, LimitError, NotFoundError
from workings.grading.reviews import outdate_grades
from workings.records import RecordedRun
from workings.server import logs
from workings.server.api.held_spans import REBUILD, Held, Overtaken, RememberedSpans, StoredSpans
from workings.server.state import State
from workings.server.upkeep import Duty, one_by_one
from workings.store import Store
from workings.store.chores import Chore
from workings.trace import keys
from workings.trace.cleaning import redactor_for
from workings.trace.formats import vocabularies
from workings.trace.formats.fields import text_of
from workings.trace.formats.otlp import Spans, built, follow
from workings.trace.formats.otlp_wire import WireSpan
from workings.trace.importing import Importer
from workings.trace.joining import Joining
from workings.trace.runs import as_recorded
from workings.trace.spans import Event, Span, Trace
from workings.trace.storage import load_evidence, stored_files
from workings.trace.values import Cleaner

log = logging.getLogger(__name__)

T = TypeVar("T")
Refusals = Counter[str]
"""How many spans were refused for each reason."""

MOST_SPANS = 10_000
_MOST_MB = 32


class Receiver:
    def __init__(self, state: State) -> None:
        self._state = state
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        kind = StoredSpans if state.config.settings.store_content else RememberedSpans
        self._held: dict[str, StoredSpans | RememberedSpans] = defaultdict(kind)
        self.duty = Duty(REBUILD, one_by_one(self._catch_up))

    async def in_turn(self, store: Store, work: Callable[[], T]) -> T:
        """In a thread, and one at a time for each owner, so that none can take all of the threads."""
        async with self._turns[store.owner]:
            return await asyncio.to_thread(work)

    def receive(self, store: Store, spans: Iterable[WireSpan], refusals: Refusals) -> None:
        cleaner = Cleaner(redactor_for(store))
        traces: dict[tuple[str, str], Held] = defaultdict(dict)
        for span in spans:
            # Runs of ours that one caller made share its trace id, and keep their own in an attribute.
            own_id = text_of(span.attributes.get(keys.TRACE_ID))
            traces[span.trace_id, own_id][span.span_id] = _redacted(span, cleaner)
        for (sent_id, own_id), new in traces.items():
            try:
                if own_id and store.traces.has(own_id):
                    raise InputError("it was recorded here, and stays as it is")
                if not self._held[store.owner].put_off(store, trace_id := _stored_id(sent_id, own_id), new):
                    self._add(store, trace_id, new)
                logs.note_trace(trace_id)
            except InputError as error:
                refusals[f"trace {sent_id}: {error}"] += len(new)
        self._held[store.owner].trim(store)

    def _catch_up(self, store: Store, chore: Chore) -> None:
        try:
            self._add(store, chore.id, {})
        except InputError as error:
            log.warning("Late spans were dropped: %s", error, extra={"trace_id": chore.id})
            held = self._held[store.owner]
            held.refuse_more(store, chore.id, held.get(store, chore.id))

    def _add(self, store: Store, trace_id: str, new: Held) -> None:
        while True:
            with contextlib.suppress(Overtaken):
                return self._rebuild(store, trace_id, new)

    def _rebuild(self, store: Store, trace_id: str, new: Held) -> None:
        held = self._held[store.owner]
        is_stored, found = store.traces.has(trace_id), held.get(store, trace_id)
        if is_stored and new and not found.spans:
            raise InputError("it is stored, and its earlier spans are no longer held")
        if not (new or found.spans):  # it has been deleted, or has made room
            held.refuse_more(store, trace_id, found)
            return
        spans = new | found.all
        if len(spans) == len(found.spans) and not found.late:
            return
        size = len(json.dumps(spans))
        if len(spans) > MOST_SPANS or size > _MOST_MB << 20:
            raise LimitError(f"it is past the limit of {MOST_SPANS:,} spans or {_MOST_MB} MB")
        keep = partial(held.keep, store, trace_id, found, spans, size)
        if not any(_is_of_a_run(span["attributes"]) for span in spans.values()):
            keep(waits=True)
            return

        def replacing(run: RecordedRun) -> None:
            keep(waits=False)
            if found.spans:
                outdate_grades(store, run)

        Importer(store).add(self._read(store, trace_id, spans), replacing=replacing)

    def _read(self, store: Store, trace_id: str, spans: Held) -> Trace:
        run = built(wire := _wire_spans(spans))
        # An answer may rest on what an earlier turn of its conversation computed.
        if conversation := text_of(run.root.attributes.get(keys.CONVERSATION_ID)):
            turns = store.traces.turns_before(conversation, run.root.start or 0)
            for turn_id in [each for each in turns if each != trace_id][-1:]:
                if before := self._turn(store, turn_id):
                    follow(run, as_recorded(before))
        if keys.VERSION not in run.root.attributes:
            Joining(store, run, wire).join()
        trace = run.finish()
        named = stored_files(trace.spans).keys() | _carried_files(trace.root)
        borrowed = frozenset(filter(store.blobs.has, named - trace.contents.keys()))
        return replace(trace, spans=tuple(_placed(span, trace_id) for span in trace.spans), borrowed=borrowed)

    def _turn(self, store: Store, trace_id: str) -> Trace | None:
        if not store.settings.store_content:
            spans = self._held[store.owner].get(store, trace_id).all
            return built(_wire_spans(spans)).finish() if spans else None
        with contextlib.suppress(NotFoundError):
            return turn if (turn := load_evidence(store, trace_id)).is_imported else None
        return None


def _carried_files(root: Span) -> set[str]:
    steps = root.attributes.get(keys.EARLIER_STEPS, ())
    return {file["sha256"] for step in steps for file in step["artifacts"] or () if file["stored"]}


def _placed(span: Span, trace_id: str) -> Span:
    """It says what was redacted on arrival, or the audit would flag a claim that rested on that."""
    cut = [key for key, value in span.attributes.items() if "[REDACTED:" in str(value)]
    attributes = {keys.REDACTED: cut, **span.attributes} if cut else dict(span.attributes)
    if attributes.get(keys.RUN_STATUS) == "running":  # such a trace could be neither made anew nor deleted
        del attributes[keys.RUN_STATUS]
    return replace(span, trace_id=trace_id, attributes=attributes)


def _stored_id(sent_id: str, own_id: str) -> str:
    """A hash, so that no client can choose the id of a trace that is there."""
    return hashlib.sha256(json.dumps({"received": [sent_id, own_id]}).encode() + b"\0").hexdigest()[:32]


def _is_of_a_run(attributes: dict[str, Any]) -> bool:
    return keys.TRACE_ID in attributes or vocabularies.kind_of(attributes) is not None


def _redacted(span: WireSpan, cleaner: Cleaner) -> dict[str, Any]:
    data = vars(span)
    return data | {
        name: cleaner.value(data[name]) for name in ("name", "message", "attributes", "events", "resource")
    }


def _wire_spans(spans: Held) -> Spans:
    return {
        span_id: replace(WireSpan(**span), events=tuple(Event(**event) for event in span["events"]))
        for span_id, span in spans.items()
    }
