"""Where another agent's tool ran its code in a sandbox of ours, puts our record of that step into its trace.

A step is known by the `traceparent` of its request or else by its code, its time and its output.
"""

import contextlib
import functools
import re
from collections.abc import Iterator
from typing import Any

from workings.errors import NotFoundError
from workings.store import Store
from workings.trace import keys, ran_here
from workings.trace.formats.builder import Builder, Draft
from workings.trace.formats.otlp import Spans
from workings.trace.spans import Span, Trace
from workings.trace.storage import load_evidence

_CLOCKS_DIFFER_NS = 30 * 10**9
_MOST_CANDIDATES = 50
_COMPARED = 300
_WORD = re.compile(r"[\w.]+", re.ASCII)
_OF_THE_CALL = (keys.TOOL_NAME, keys.TOOL_CALL_ID)


class Joining:
    def __init__(self, store: Store, run: Builder, spans: Spans) -> None:
        self._store, self._run, self._spans = store, run, spans
        self._trace = functools.cache(functools.partial(load_evidence, store))
        self._joined: dict[str, Span] = {}

    def join(self) -> None:
        calls = {d.span_id: d for d in self._run.drafts if d.kind in ("execution", "tool") and d.span_id}
        if not (calls and self._store.settings.store_content):
            return
        sent_id = next(iter(self._spans.values())).trace_id
        called: dict[str | None, list[Span]] = {}
        for note, step in self._steps(
            self._store.resources.list(ran_here.KIND, parent=sent_id, oldest_first=True)
        ):
            called.setdefault(self._call_above(note["caller"][1], calls), []).append(step)
        for span_id, call in calls.items():
            if steps := called.get(span_id) or self._same_code(call):
                self._put_in(call, steps)
        self._add_inputs()

    def _call_above(self, span_id: str | None, calls: dict[str, Draft]) -> str | None:
        while span_id not in calls and span_id in self._spans:
            span_id = self._spans[span_id].parent_id
        return span_id

    def _steps(self, notes: Any) -> Iterator[tuple[dict[str, Any], Span]]:
        for note in notes:
            with contextlib.suppress(NotFoundError):
                spans = self._trace(note["trace_id"]).spans
                yield from ((note, span) for span in spans if span.span_id == note["span_id"] and span.end)

    def _same_code(self, call: Draft) -> list[Span]:
        """Of several that fit, the one that began during the call. In doubt none: it may be another user's."""
        start, end, code = call.start, call.end, call.attributes.get(keys.CODE)
        if not (start and end and code):
            return []
        around = start - _CLOCKS_DIFFER_NS, end + _CLOCKS_DIFFER_NS
        notes = self._store.resources.list(
            ran_here.KIND, parent=ran_here.code_key(code), between=around, limit=_MOST_CANDIDATES
        )
        during = [note for note in notes if start <= note["start"] <= end]
        fitting = [
            step
            for _, step in self._steps(during or notes)
            if step.span_id not in self._joined and _could_have_given(step, call)
        ]
        return fitting if len(fitting) == 1 else []

    def _put_in(self, call: Draft, steps: list[Span]) -> None:
        """A call that only ran this code becomes our step. Any other keeps its own result, and gets them beside it."""
        drafts = self._run.drafts
        for step in steps:
            self._joined[step.span_id] = step
            attributes = {**step.attributes, keys.JOINED: step.trace_id}
            if call.kind == "execution" and len(steps) == 1 and _could_have_given(step, call):
                call.attributes = attributes | {
                    key: call.attributes[key] for key in _OF_THE_CALL if key in call.attributes
                }
                call.ok, call.has_output = step.status == "ok", True
            else:
                ours = Draft(
                    step.name, "execution", attributes, call.parent, call.start, call.end, step.status == "ok"
                )
                ours.span_id = step.span_id
                drafts.insert(next(at for at, draft in enumerate(drafts) if draft is call), ours)

    def _add_inputs(self) -> None:
        """The files that each sandbox had been given by the time of its last step here."""
        inputs = {file["name"]: file for file in self._run.root.attributes.get(keys.ARTIFACTS, ())}
        for trace_id, last in {step.trace_id: step.start for step in self._joined.values()}.items():
            inputs |= {file["name"]: file for file in _inputs_before(self._trace(trace_id), last)}
        self._run.root.set({keys.ARTIFACTS: list(inputs.values()) or None})


def _inputs_before(trace: Trace, moment: int) -> Iterator[dict[str, Any]]:
    for span in trace.spans:
        if span.start <= moment:
            yield from (file for file in span.attributes.get(keys.ARTIFACTS, ()) if file["role"] == "input")


def _could_have_given(step: Span, call: Draft) -> bool:
    """A tool may cut its output short, or frame it, but it passes on how that begins."""
    printed = str(step.attributes.get(keys.STDOUT) or step.attributes.get(keys.VALUE, ""))
    passed_on = str(call.attributes.get(keys.STDOUT, ""))
    return not call.has_output or all(word in passed_on for word in _WORD.findall(printed[:_COMPARED]))
