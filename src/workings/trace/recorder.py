"""Recording: each span is redacted and stored when it starts and when it ends.

Every call is synchronous, cheap and safe from any thread, so async code makes it directly.
"""

import os
import threading
import time
from collections.abc import Mapping
from contextvars import ContextVar, Token
from types import TracebackType
from typing import Any, Literal, Self

from workings.records import Activity, Artifact, RecordedRun, Usage
from workings.records.activity import Kind
from workings.store import Store
from workings.store.packing import StoredItems
from workings.trace import codec, keys, ran_here
from workings.trace.cleaning import allowed, clean_file, clean_value, redactor_for
from workings.trace.export import configured_exporter
from workings.trace.histories import Histories
from workings.trace.memory import Memory
from workings.trace.origin import Tags, root_attributes
from workings.trace.redaction import Redactor
from workings.trace.spans import Event, Span, SpanStatus
from workings.trace.storage import save_span, usage_columns

Attributes = Mapping[str, Any]

# Code that runs under one of these is our own, and is not a step of the answer.
_HOUSEKEEPING = ("staging", "edit", "audit")
_current: ContextVar["LiveSpan | None"] = ContextVar("workings_span", default=None)


def current_span() -> "LiveSpan | None":
    """The innermost span whose `with` block we are in."""
    return _current.get()


class Recorder:
    """An agent keeps one for its conversation: it remembers the turns that the store may not."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._memory = None if store.settings.store_content else Memory()
        self._histories = Histories()

    def start(
        self,
        name: str,
        kind: Kind,
        attributes: Attributes | None = None,
        parent: "LiveSpan | None" = None,
        tags: Tags | None = None,
    ) -> "LiveSpan":
        """Starts a new trace, or a span in the parent's. Pass `parent=current_span()` to nest where possible.

        Tags belong to a whole trace, so only a root takes them.
        """
        if parent is not None:
            return parent.child(name, kind, attributes)
        self.store.retention.apply()  # a server may keep one store open for weeks
        trace = _LiveTrace(self.store, self._memory if kind == "agent" else None, self._histories)
        origin = root_attributes(tags, self.store.settings.revision)
        return LiveSpan(trace, None, name, kind, {**origin, **(attributes or {})})


class _LiveTrace:
    """What the live spans of one trace share."""

    def __init__(self, store: Store, memory: Memory | None, histories: Histories) -> None:
        self.store = store
        self.histories = histories
        self._stored: StoredItems = {}
        self.memory = memory
        self.id = os.urandom(16).hex()
        self.lock = threading.RLock()
        self.redactor = redactor_for(store)
        self._exporter = configured_exporter()
        self._root: Span | None = None
        self._steps, self._usage = 0, Usage.total()
        self._model_known = False
        self._last_time = 0

    def now(self) -> int:
        """Never the same twice and never earlier, so spans keep their order on a coarse or reset clock."""
        self._last_time = max(time.time_ns(), self._last_time + 1)
        return self._last_time

    def save(self, span: Span, *, first: bool = False) -> None:
        if self.memory:
            self.memory.add_span(span)
        span = allowed(span, self.store)
        # A step counts from its start, so that a killed run shows it. Usage is known only at the end.
        steps, usage, counted = self._steps, self._usage, dict[str, Any]()
        if first and span.is_step:
            counted["steps"] = steps = steps + 1
        elif span.kind == "model" and span.end is not None:
            counted |= usage_columns(usage := Usage.total([usage, codec.usage_of(span)]))
        elif first and span.lacks("usage"):
            counted["cost"] = None
        if not self._model_known and (model := span.attributes.get(keys.MODEL)):
            counted["model"], self._model_known = str(model), True
        save_span(self.store, span, counted, self._stored)
        if (
            first
            and span.is_step
            and span.kind == "execution"
            and self._root
            and self.store.settings.store_content
        ):
            ran_here.note(self.store, span, is_of_a_sandbox=self._root.kind == "sandbox")
        self._steps, self._usage = steps, usage
        self._root = self._root or span
        if self._exporter and span.end is not None:
            self._exporter.add(span, self._root)


class LiveSpan:
    """A span that is being recorded. In a `with` block it is the current span, and ends with the block."""

    def __init__(
        self,
        trace: _LiveTrace,
        parent: "LiveSpan | None",
        name: str,
        kind: Kind,
        attributes: Attributes,
        brief: bool = False,
    ) -> None:
        self.trace_id = trace.id
        self.span_id = os.urandom(8).hex()
        self.kind = kind
        self._trace = trace
        self._parent_id: str | None = parent.span_id if parent else None
        self._name = trace.redactor.redact(name)
        self._attributes: dict[str, Any] = {}
        self._events: list[Event] = []
        self._end: int | None = None
        self._tokens: list[Token[LiveSpan | None]] = []
        if kind in ("execution", "edit"):
            self._attributes[keys.ARTIFACTS] = []  # "none" is evidence; "not recorded" is not
        if parent and (parent.kind in _HOUSEKEEPING or parent.is_internal):
            self._attributes[keys.INTERNAL] = True
        self.set(attributes)
        with trace.lock:
            self._start = trace.now()
            if not brief:
                trace.save(self._snapshot("running"), first=True)

    @property
    def is_internal(self) -> bool:
        return bool(self._attributes.get(keys.INTERNAL))

    @property
    def store(self) -> Store:
        return self._trace.store

    @property
    def redactor(self) -> Redactor:
        return self._trace.redactor

    @property
    def memory(self) -> Memory | None:
        """The conversation's whole turns, when the store keeps no content."""
        return self._trace.memory

    def begin(self, activity: Activity, *, brief: bool = False) -> "LiveSpan":
        """A `brief` one, which has no children and matters little to a killed run, is stored only when it ends."""
        return LiveSpan(self._trace, self, activity.name, activity.kind, codec.encode(activity), brief)

    def note(self, record: Activity | RecordedRun) -> None:
        """Adds the fields that the record has set."""
        self.set(codec.encode(record, self.kind))

    def child(self, name: str, kind: Kind, attributes: Attributes | None = None) -> "LiveSpan":
        return LiveSpan(self._trace, self, name, kind, attributes or {})

    def set(self, attributes: Attributes) -> None:
        """Adds attributes, which are stored when the span ends. A value of None is left out."""
        with self._trace.lock:
            for key, value in attributes.items():
                if value is not None:
                    self._attributes[key] = self._clean(key, value)

    def event(self, name: str, attributes: Attributes | None = None) -> None:
        with self._trace.lock:
            name, attributes = self._clean("events", [name, attributes or {}])
            self._events.append(Event(name, self._trace.now(), attributes))

    def add_artifact(self, file: Artifact, role: Literal["input", "output"] = "output") -> None:
        """Notes a file and copies its bytes to the store, unless they are there.

        This takes as long as the copy, so async code sends a large file to a thread.
        """
        if file.is_stored and self.store.settings.store_content:
            self.store.blobs.keep(f"trace:{self.trace_id}", file.sha256, file.open)
        with self._trace.lock:
            if file.is_stored and self.memory:
                self.memory.add_file(file)
            listed = clean_file(codec.file_data(file, role), self._trace.redactor, self._attributes)
            self._attributes.setdefault(keys.ARTIFACTS, []).append(listed)

    def save(self) -> None:
        """Stores what was added so far, for a long span that should not lose it to a crash."""
        with self._trace.lock:
            if self._end is None:
                self._trace.save(self._snapshot("running"))

    def end(self, error: BaseException | str | None = None) -> None:
        """Ends the span, as failed if there is an error. Only the first call counts."""
        with self._trace.lock:
            if self._end is not None:
                return
            if error is not None:
                described = _describe(error)
                self.set({key: described[key] for key in described if key not in self._attributes})
            self._end = self._trace.now()
            try:
                self._trace.save(self._snapshot("ok" if error is None else "error"))
            except BaseException:
                self._end = None  # Ctrl-C came in the middle, say: let the clean-up end it again
                raise

    def __enter__(self) -> Self:
        self._tokens.append(_current.set(self))
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, frames: TracebackType | None
    ) -> None:
        token = self._tokens.pop()
        try:
            _current.reset(token)
        except ValueError:  # an async generator was resumed or closed by another task
            if _current.get() is self:
                _current.set(None if token.old_value is Token.MISSING else token.old_value)
        self.end(error)

    def _clean(self, key: str, value: Any) -> Any:
        if key in keys.REPEATING and isinstance(value, list):
            return self._trace.histories.clean(key, value, self._trace.redactor, self._attributes)
        return clean_value(key, value, self._trace.redactor, self._attributes)

    def _snapshot(self, status: SpanStatus) -> Span:
        return Span(
            trace_id=self.trace_id,
            span_id=self.span_id,
            parent_id=self._parent_id,
            name=self._name,
            kind=self.kind,
            start=self._start,
            end=self._end,
            status=status,
            attributes=dict(self._attributes),
            events=tuple(self._events),
        )


def _describe(error: BaseException | str) -> dict[str, str]:
    if isinstance(error, str):
        return {keys.ERROR_MESSAGE: error} if error else {}
    # No traceback: it would show the host's code and paths to whoever may see the trace.
    return {keys.ERROR_TYPE: type(error).__name__, keys.ERROR_MESSAGE: str(error)}
