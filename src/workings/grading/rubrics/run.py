"""A run as a grader sees it, the same for our own and for imported ones."""

import json
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from workings.grading.audit import Claim, audit_transcript
from workings.trace import keys
from workings.trace.recorded import Recorded
from workings.trace.records import Span
from workings.trace.transcript import Step, error_of

_TRACEBACK = re.compile(r"^Traceback \(most recent call last\)", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Call:
    """Code that ran, a file edit, or a call to a tool. None means that it was not recorded."""

    span_id: str
    tool: str
    """The tool's recorded name, or else the language."""
    language: str | None
    """`python`, `shell` or `edit`. None for a tool that runs no code."""
    step: int | None
    """Counted from 1, as claims count it. None for a tool that runs no code."""
    input: str | None
    """The code, an edit's diff, or a tool's arguments as JSON."""
    output: str | None
    ok: bool | None
    files: tuple[str, ...] | None
    """The names of the files that it made or changed."""


@dataclass(frozen=True, kw_only=True)
class RecordedRun:
    """None means that it was not recorded."""

    id: str
    span_id: str
    """Of the root span."""
    question: str
    answer: str
    calls: tuple[Call, ...]
    tokens: int | None
    cost: float | None
    """US dollars."""
    seconds: float | None
    _source: Recorded = field(repr=False, compare=False)
    """For the built-in rules. Spans are not public, because their conventions still move."""

    @cached_property
    def claims(self) -> tuple[Claim, ...]:
        """The audit of the answer."""
        return tuple(audit_transcript(self._source.transcript))

    @classmethod
    def _of(cls, recorded: Recorded) -> Self:
        trace, transcript = recorded.trace, recorded.transcript
        steps = {step.span_id: (number, step) for number, step in enumerate(transcript.steps, 1)}
        calls = [
            _step_call(span, *steps[span.span_id]) if span.span_id in steps else _tool_call(span)
            for span in trace.spans
            if span.span_id in steps or (span.kind == "tool" and not span.attributes.get(keys.INTERNAL))
        ]
        if not trace.has_content:
            calls = [replace(call, input=None, output=None, files=None) for call in calls]
        return cls(
            id=recorded.id,
            span_id=trace.root.span_id,
            question=transcript.question,
            answer=transcript.answer,
            calls=tuple(calls),
            tokens=recorded.tokens,
            cost=recorded.cost,
            seconds=recorded.seconds,
            _source=recorded,
        )


def _step_call(span: Span, number: int, step: Step) -> Call:
    code, ok = step.code, step.ok
    if step.language == "edit" and not code:
        code = " ".join(filter(None, map(span.attributes.get, (keys.EDIT_COMMAND, keys.EDIT_PATH))))
    if ok is None and step.output and _TRACEBACK.search(step.output):
        ok = False
    return Call(
        span_id=span.span_id,
        tool=str(span.attributes.get(keys.TOOL_NAME) or step.language),
        language=step.language,
        step=number,
        input=code or None,
        output=step.output,
        ok=ok,
        files=None if step.artifacts is None else tuple(file.name for file in step.artifacts),
    )


def _tool_call(span: Span) -> Call:
    attributes = span.attributes
    output = _as_text(attributes.get(keys.TOOL_RESULT, attributes.get(keys.OUTPUT)))
    ended = span.end is not None
    if output is None and ended and not span.lacks("output"):
        output = error_of(span)
    return Call(
        span_id=span.span_id,
        tool=str(attributes.get(keys.TOOL_NAME) or span.name),
        language=None,
        step=None,
        input=_as_text(attributes.get(keys.TOOL_ARGUMENTS, attributes.get(keys.INPUT))),
        output=output,
        ok=span.status == "ok" if ended and not span.lacks("outcome") else None,
        files=None,
    )


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)
