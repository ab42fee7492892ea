"""Traces to and from the store's rows."""

from collections.abc import Mapping, Sequence
from typing import Any

from workings.records import Usage
from workings.store import Store
from workings.store.packing import StoredItems
from workings.trace import codec, keys
from workings.trace.spans import Event, Span, Trace

_QUESTION_CHARACTERS = 500


def load_trace(store: Store, reference: str) -> Trace:
    """The trace named by its id, the start of its id, or `last`. It may still be running."""
    return _trace_of(store, store.traces.get(store.traces.resolve(reference)))


def load_evidence(store: Store, trace_id: str) -> Trace:
    """Without what was sent to the model, which grows with the conversation and is no evidence."""
    return _trace_of(store, store.traces.get(trace_id, without=keys.REPEATING))


def _trace_of(store: Store, rows: list[dict[str, Any]]) -> Trace:
    for row in rows:
        row["events"] = tuple(Event(**event) for event in row["events"])
    return Trace(tuple(Span(**row) for row in rows), store)


def earlier_turn_ids(trace: Trace) -> list[str]:
    """Those of the same conversation, oldest first. An imported run brings its own along instead."""
    store, conversation = trace.store, trace.root.attributes.get(keys.CONVERSATION_ID)
    if not (store and conversation) or trace.is_imported:
        return []
    return list(store.traces.turns_before(str(conversation), trace.root.start))


def earlier_turns(trace: Trace) -> list[Trace]:
    turns = (load_trace(trace.store, each) for each in earlier_turn_ids(trace) if trace.store)
    return [turn for turn in turns if not turn.is_imported]


def save_span(
    store: Store, span: Span, counted: Mapping[str, Any], stored: StoredItems | None = None
) -> None:
    """Stores a span that is already redacted. `counted` are the columns of its trace that add spans up."""
    store.traces.save_span(
        vars(span) | {"events": [vars(event) for event in span.events]},
        _summary_columns(span) | dict(counted),
        repeating=keys.REPEATING,
        blobs=list(stored_files([span])),
        stored=stored,
    )


def stored_files(spans: Sequence[Span]) -> dict[str, int]:
    """Their sizes, by hash."""
    listed = (file for span in spans for file in span.attributes.get(keys.ARTIFACTS, ()))
    return {file["sha256"]: file["size"] for file in listed if file.get("stored")}


def usage_columns(usage: Usage) -> dict[str, Any]:
    return {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens, "cost": usage.cost}


def _summary_columns(span: Span) -> dict[str, Any]:
    columns = _root_columns(span) if span.parent_id is None else {}
    if span.kind == "audit" and (claims := codec.claims_of(span)) is not None:
        columns |= {"claims": len(claims), "flagged": sum(claim.flagged for claim in claims)}
    return columns


def _root_columns(root: Span) -> dict[str, Any]:
    attributes = root.attributes
    optional = {"model": keys.MODEL, "conversation_id": keys.CONVERSATION_ID, "revision": keys.REVISION}
    return {
        "name": root.name,
        "kind": root.kind,
        "status": codec.run_status(root),
        "start": root.start,
        "end": None if root.lacks("time") else root.end,
        "question": str(attributes.get(keys.INPUT) or attributes.get(keys.CODE) or "")[:_QUESTION_CHARACTERS],
        "tags": attributes.get(keys.TAGS, ()),
    } | {column: str(attributes[key]) for column, key in optional.items() if attributes.get(key)}
