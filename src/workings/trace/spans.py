"""A run in the form in which it is stored and exported. `codec.py` takes records to and from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from workings.records.activity import Kind
from workings.trace import keys

if TYPE_CHECKING:
    from workings.store import Store

SpanStatus = Literal["running", "ok", "error", "died"]
"""`died`: the process that recorded it ended before the span did."""


@dataclass(frozen=True)
class Event:
    name: str
    time: int
    attributes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Span:
    """Times are nanoseconds since 1970, and attributes are JSON data named in `keys`."""

    trace_id: str
    span_id: str
    parent_id: str | None = None
    name: str
    kind: Kind
    start: int
    end: int | None = None
    status: SpanStatus = "running"
    attributes: Mapping[str, Any] = field(default_factory=dict)
    events: tuple[Event, ...] = ()

    @property
    def seconds(self) -> float | None:
        """None while it runs, and where its source recorded no times: `start` then gives only the order."""
        return None if self.end is None or self.lacks("time") else (self.end - self.start) / 1e9

    def lacks(self, what: Literal["time", "output", "outcome", "files", "usage", "root", "steps"]) -> bool:
        """Did its source leave this out?"""
        return what in self.attributes.get(keys.UNRECORDED, ())

    @property
    def is_step(self) -> bool:
        """Is it code or an edit that was asked for, rather than our own housekeeping?"""
        return self.kind in ("execution", "edit") and not self.attributes.get(keys.INTERNAL)


@dataclass(frozen=True)
class Trace:
    """The spans of one request, in the order that they started, and where its files are."""

    spans: tuple[Span, ...]
    store: "Store | None" = field(default=None, repr=False, compare=False)
    """None unless it came from the store."""
    contents: Mapping[str, bytes] = field(default_factory=dict, repr=False, compare=False)
    """The files that came inside a record from elsewhere, by their SHA-256."""
    borrowed: frozenset[str] = frozenset()
    """Those of its files that another trace has brought into the store."""

    @cached_property
    def root(self) -> Span:
        return next((span for span in self.spans if span.parent_id is None), self.spans[0])

    @property
    def id(self) -> str:
        return self.root.trace_id

    @property
    def run_id(self) -> str:
        """As its source gave it, or else the trace's."""
        return str(self.root.attributes.get(keys.SOURCE_ID) or self.id)

    @property
    def is_imported(self) -> bool:
        return keys.SOURCE_FORMAT in self.root.attributes

    def of_kind(self, kind: Kind) -> tuple[Span, ...]:
        return tuple(span for span in self.spans if span.kind == kind)
