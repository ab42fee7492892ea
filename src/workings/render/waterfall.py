"""A trace's spans as nested rows on one time scale."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from workings.render.words import duration
from workings.trace import keys
from workings.trace.records import Span, Trace
from workings.trace.transcript import error_of

_HINT_CHARACTERS = 120
_THINNEST = 0.5
_HINTS = (keys.CODE, keys.EDIT_PATH, keys.TOOL_ARGUMENTS, keys.URL, keys.PLAN)


@dataclass(frozen=True)
class Row:
    span: Span
    depth: int
    step: int | None
    """Counted from 1, for code or an edit that was asked for."""
    bar: tuple[float, float] | None
    """Its start and its length, in percent. None where no time was recorded."""

    @property
    def title(self) -> str:
        return f"Step {self.step}" if self.step else self.span.name[:_HINT_CHARACTERS]

    @property
    def hint(self) -> str:
        own = self.span.attributes
        text = error_of(self.span) or next((str(own[key]) for key in _HINTS if own.get(key)), "")
        return " ".join(text[: 4 * _HINT_CHARACTERS].split())[:_HINT_CHARACTERS]

    @property
    def problem(self) -> str:
        """A word for how it went wrong, or nothing."""
        stated = self.span.attributes.get(keys.STATUS)
        if stated in ("timeout", "memory", "crashed"):
            return str(stated)
        if self.span.status == "died":
            return "died"
        return "failed" if "error" in (self.span.status, stated) else ""

    @property
    def took(self) -> str:
        if self.span.seconds is not None:
            return duration(self.span.seconds)
        return {"running": "running", "died": "no end"}.get(self.span.status, "not timed")

    def mentions(self, text: str) -> bool:
        """A model's input is left out: it repeats all that came before it."""
        values = (value for key, value in self.span.attributes.items() if key != keys.INPUT_MESSAGES)
        return any(
            text.casefold() in str(value).casefold() for value in (self.title, self.span.name, *values)
        )


@dataclass(frozen=True)
class Waterfall:
    rows: list[Row]
    seconds: float | None
    """The length of the scale. None where no span was timed."""


def waterfall_of(trace: Trace) -> Waterfall:
    now = time.time_ns()
    times = {
        span.span_id: (span.start, max(span.start, span.end or (now if span.status == "running" else 0)))
        for span in trace.spans
        if not span.lacks("time")
    }
    first = min((start for start, _ in times.values()), default=0)
    length = max((end for _, end in times.values()), default=0) - first

    def bar(span: Span) -> tuple[float, float] | None:
        if span.span_id not in times or not length:
            return None
        start, end = times[span.span_id]
        width = max((end - start) * 100 / length, _THINNEST)
        return round(min((start - first) * 100 / length, 100 - width), 2), round(width, 2)

    steps = (span for span in trace.spans if span.is_step)
    numbers = {span.span_id: number for number, span in enumerate(steps, 1)}
    rows = [Row(span, depth, numbers.get(span.span_id), bar(span)) for span, depth in _nested(trace)]
    return Waterfall(rows, length / 1e9 or None)


def _nested(trace: Trace) -> Iterator[tuple[Span, int]]:
    """Each span once, after its parent. One whose parent is missing, or is its own descendant, comes last."""
    children = defaultdict(list)
    for span in trace.spans:
        children[span.parent_id].append(span)
    seen = set()
    for top in (trace.root, *trace.spans):
        waiting = [(top, int(top is not trace.root))]
        while waiting:
            span, depth = waiting.pop()
            if span.span_id not in seen:
                seen.add(span.span_id)
                yield span, depth
                waiting += [(child, depth + 1) for child in reversed(children[span.span_id])]
