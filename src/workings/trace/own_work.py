"""What a user's agent did with tools of its own, as its OpenTelemetry spans or the messages that it returns tell."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor
from opentelemetry.trace import get_tracer_provider

from workings.errors import InputError
from workings.trace import keys
from workings.trace.formats import chat
from workings.trace.formats.builder import Builder
from workings.trace.formats.otlp import Spans, built
from workings.trace.formats.otlp_wire import WireSpan
from workings.trace.recorder import LiveSpan
from workings.trace.spans import Event, Trace
from workings.trace.storage import load_evidence

_heard: ContextVar[list[ReadableSpan] | None] = ContextVar("workings_heard", default=None)
_listened_to: WeakSet[Any] = WeakSet()


class _Listener(SpanProcessor):
    def on_start(self, span: Any, parent_context: Any = None) -> None:
        if (heard := _heard.get()) is not None:
            heard.append(span)


@contextlib.contextmanager
def listening() -> Iterator[list[ReadableSpan]]:
    """Gathers the spans that the program's global provider starts in this context."""
    if hasattr(provider := get_tracer_provider(), "add_span_processor") and provider not in _listened_to:
        _listened_to.add(provider)
        provider.add_span_processor(_Listener())
    token = _heard.set(heard := list[ReadableSpan]())
    try:
        yield heard
    finally:
        _heard.reset(token)


def told_by_spans(heard: list[ReadableSpan]) -> Trace | None:
    spans: Spans = {span.span_id: span for span in map(_wire_span, heard)}
    return built(spans).finish() if spans else None


def told_by_messages(result: object) -> Trace | None:
    """Of a list of messages, or a graph's state with one."""
    messages = result.get("messages") if isinstance(result, Mapping) else result
    if not isinstance(messages, list):
        return None
    plain = [each.model_dump(mode="json") if hasattr(each, "model_dump") else each for each in messages]
    with contextlib.suppress(InputError):
        if history := chat.history_of({"messages": plain}):
            chat.read_messages(run := Builder("chat", None), history, count_calls=True)
            return run.finish()
    return None


def answer_in(told: Trace) -> str:
    return str(told.root.attributes.get(keys.OUTPUT, ""))


def record(root: LiveSpan, told: Trace | None) -> None:
    """Adds it to the trial's trace, but for what that has already. With nothing at all, its steps are unknown."""
    ours = load_evidence(root.store, root.trace_id).spans
    ran_here = Counter(str(span.attributes.get(keys.CODE, "")).strip() for span in ours if span.is_step)
    has_model_calls = any(span.kind == "model" for span in ours)
    theirs = [
        span for span in (told.spans if told else ()) if span.kind in ("execution", "edit", "tool", "model")
    ]
    for span in theirs:
        code = root.redactor.redact(str(span.attributes.get(keys.CODE, ""))).strip()
        if span.kind == "execution" and ran_here[code] > 0:
            ran_here[code] -= 1
        elif not (span.kind == "model" and has_model_calls):
            files = [file | {"stored": False} for file in span.attributes.get(keys.ARTIFACTS, ())]
            lacking = sorted({*span.attributes.get(keys.UNRECORDED, ()), "time", "files"})
            more = {keys.ARTIFACTS: files or None, keys.UNRECORDED: lacking}
            root.child(span.name, span.kind, {**span.attributes, **more}).end(
                "" if span.status == "error" else None
            )
    if not (theirs or any(span.is_step or span.kind in ("model", "tool") for span in ours)):
        root.set({keys.UNRECORDED: ["usage", "steps"]})
        root.save()


def _wire_span(span: ReadableSpan) -> WireSpan:
    def plain(attributes: Any) -> dict[str, Any]:
        return {name: list(v) if isinstance(v, tuple) else v for name, v in (attributes or {}).items()}

    assert span.context
    return WireSpan(
        f"{span.context.trace_id:032x}",
        f"{span.context.span_id:016x}",
        f"{span.parent.span_id:016x}" if span.parent else None,
        span.name,
        span.start_time,
        span.end_time,
        not span.status.is_ok,
        span.status.description or "",
        plain(span.attributes),
        tuple(Event(event.name, event.timestamp, plain(event.attributes)) for event in span.events),
    )
