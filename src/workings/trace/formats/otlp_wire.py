"""The spans in an OTLP message, as JSON or as protobuf."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from workings.errors import InputError
from workings.trace.formats.fields import Data, bounded, from_base64, get, is_time, objects, text_of
from workings.trace.spans import Event

_OF_THE_PROGRAM = ("service.name", "service.version", "deployment.environment", "vcs.ref.head.revision")
_HEX = re.compile(r"[0-9a-fA-F]+")


@dataclass(eq=False)
class WireSpan:
    trace_id: str
    span_id: str
    parent_id: str | None
    name: str
    start: int | None
    end: int | None
    failed: bool
    message: str
    attributes: dict[str, Any]
    events: tuple[Event, ...]
    resource: dict[str, Any] = field(default_factory=dict)
    """The attributes of the program that sent it."""


def recognises(record: Data) -> bool:
    return get(record, "resource_spans", "batches") is not None and "steps" not in record


def is_protobuf(start: bytes) -> bool:
    """A message, or the collector's file of messages with a length before each. No text has the byte 0x12."""
    bare, framed = start[:1] == b"\n" and start[1:2] != b"\0", start[:1] == b"\0" and start[4:5] == b"\n"
    return (bare or framed) and b"\x12" in start


def from_protobuf(data: bytes) -> Iterator[Data]:
    from google.protobuf.json_format import MessageToDict
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    at, framed = 0, data[:1] == b"\0"
    while at < len(data):
        start, at = (at + 4, at + 4 + int.from_bytes(data[at : at + 4])) if framed else (0, len(data))
        try:
            yield MessageToDict(ExportTraceServiceRequest.FromString(data[start:at]))
        except DecodeError:
            raise InputError("it looks like OTLP protobuf, but is damaged or cut short") from None


def spans_in(record: Data) -> list[WireSpan]:
    return [span_of(span, resource) for span, resource in unread_spans(record)]


def unread_spans(record: Data) -> Iterator[tuple[Data, dict[str, Any]]]:
    for batch in objects(record, "resource_spans", "batches"):
        stated = _pairs(batch.get("resource"), "attributes")
        resource = {name: value for name, value in stated.items() if name.startswith(_OF_THE_PROGRAM)}
        for scope in objects(batch, "scope_spans", "instrumentation_library_spans"):
            yield from ((span, resource) for span in objects(scope, "spans"))


def span_of(span: Data, resource: dict[str, Any]) -> WireSpan:
    trace_id, span_id = hex_id(get(span, "trace_id"), 16), hex_id(get(span, "span_id"), 8)
    if not (trace_id and span_id):
        raise InputError(f"the span {text_of(span.get('name'))!r:.60} has no valid trace id and span id")
    return WireSpan(
        trace_id,
        span_id,
        hex_id(get(span, "parent_span_id"), 8),
        text_of(span.get("name")),
        _time(get(span, "start_time_unix_nano")),
        _time(get(span, "end_time_unix_nano")),
        get(span.get("status"), "code") in (2, "STATUS_CODE_ERROR"),
        text_of(get(span.get("status"), "message")),
        _pairs(span, "attributes"),
        tuple(
            Event(
                text_of(event.get("name")),
                _time(get(event, "time_unix_nano")) or 0,
                _pairs(event, "attributes"),
            )
            for event in objects(span, "events")
        ),
        resource,
    )


def hex_id(value: Any, size: int) -> str | None:
    """OTLP's JSON writes ids in hex, and protobuf's own in base64."""
    if isinstance(value, str) and len(value) <= 2 * size and _HEX.fullmatch(value):
        return value.lower().zfill(2 * size)
    data = from_base64(value)
    return data.hex() if data and len(data) == size else None


def _time(value: Any) -> int | None:
    nanoseconds = _integer(value)
    return nanoseconds if isinstance(nanoseconds, int) and is_time(nanoseconds) else None


def _integer(value: Any) -> Any:
    try:
        return int(value)
    except (TypeError, ValueError, OverflowError):
        return None


def _pairs(data: Any, name: str) -> dict[str, Any]:
    pairs = ((text_of(pair.get("key")), _value(pair.get("value"))) for pair in objects(data, name))
    return {key: bounded(value) for key, value in pairs if value is not None}


def _value(value: Any) -> Any:
    if (array := get(value, "array_value")) is not None:
        return [_value(item) for item in objects(array, "values")]
    if (pairs := get(value, "kvlist_value")) is not None:
        return _pairs(pairs, "values")
    if (number := get(value, "int_value")) is not None:
        return _integer(number)
    return get(value, "string_value", "bool_value", "double_value", "bytes_value")
