"""Reads a trace as a run, with what its conversation had before it, and with its one audit."""

import io
import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from workings import auditing
from workings.records import Activity, Auditing, CallDecision, EarlierAnswer, RecordedRun, Staging, Step
from workings.records.step import QUERY_TOOL
from workings.store import Store
from workings.trace import codec, keys
from workings.trace.attributes import RUN
from workings.trace.spans import Span, Trace
from workings.trace.storage import earlier_turn_ids, load_evidence, load_trace

_UNSEEN = Step(language="tool", kind="tool", tool="the agent's own work", status=None)


def load_run(store: Store, reference: str) -> RecordedRun:
    """The run named by its trace's id, the start of that id, or `last`. It may still be running."""
    return run_of(load_trace(store, reference))


def run_of(trace: Trace) -> RecordedRun:
    """Its claims are the stored ones. Only a run that has none, as one from a file, is audited now."""
    run = as_recorded(trace)
    return auditing.audited(run) if run.audit_rules is None and run.has_answer else run


def as_recorded(
    trace: Trace, known: dict[str, RecordedRun] | None = None, files: codec.Files | None = None
) -> RecordedRun:
    """`known` keeps the earlier turns, by their traces' ids, for a caller that reads one turn after another."""
    known, files = {} if known is None else known, files or files_of(trace)
    ids = earlier_turn_ids(trace)
    for trace_id in (each for each in ids if each not in known and trace.store):
        assert trace.store
        known[trace_id] = _alone(load_evidence(trace.store, trace_id), files)
    earlier = [known[each] for each in ids if not known[each].format]
    for trace_id in [each for each in known if known[each].status == "running"]:
        del known[trace_id]
    return _joined([*earlier, _alone(trace, files)], trace, files)


def files_of(trace: Trace) -> codec.Files | None:
    if store := trace.store:
        return lambda sha256: partial(store.blobs.open, sha256)
    return (lambda sha256: partial(io.BytesIO, trace.contents[sha256])) if trace.contents else None


def last_of(turns: Sequence[Trace], files: codec.Files | None) -> RecordedRun:
    """The last of a conversation's turns. Those before it are evidence for its answer."""
    return _joined([_alone(turn, files) for turn in turns], turns[-1], files)


def _joined(turns: Sequence[RecordedRun], last: Trace, files: codec.Files | None) -> RecordedRun:
    *earlier, run = itertools.accumulate(turns, _with_decision)
    carried = last.root.attributes
    evidence = [codec.step_from(step, files) for step in carried.get(keys.EARLIER_STEPS, ())]
    questions = list(carried.get(keys.EARLIER_QUESTIONS, ()))
    answers = [EarlierAnswer(**said) for said in carried.get(keys.EARLIER_ANSWERS, ())]
    steps = 0
    for turn in (*earlier, run):
        if any(staging.replaced for staging in turn.of_type(Staging)):
            evidence = [replace(step, outdated=step.language != "tool") for step in evidence]
        if turn.decision and questions[-1:] == [turn.question]:
            del questions[-1]  # that of the turn that paused
        evidence += turn.earlier_steps
        if turn is not run:
            evidence += turn.as_earlier_steps
            steps += len(turn.steps)
            questions.append(turn.question)
            answers += [EarlierAnswer(turn.answer, len(questions), steps)] if turn.answered else []
    inputs = {file.name: file for turn in (*earlier, run) for file in turn.inputs}
    return replace(
        run,
        inputs=tuple(inputs.values()),
        earlier_turns=tuple(earlier),
        earlier_steps=tuple(evidence),
        earlier_questions=tuple(questions),
        earlier_answers=tuple(answers),
    )


def activities_of(trace: Trace, files: codec.Files | None = None) -> tuple[Activity, ...]:
    activities, number = [], 0
    for span in trace.spans:
        activity = codec.decode(span, files)
        if span.is_step and isinstance(activity, Step):
            activity = replace(activity, number=(number := number + 1))
        activities.append(activity)
    return tuple(activities)


def _alone(trace: Trace, files: codec.Files | None) -> RecordedRun:
    root, activities = trace.root, activities_of(trace, files)
    fields = codec.read(root.attributes, RUN)
    fields["status"] = codec.run_status(root)
    audits = [each for each in activities if isinstance(each, Auditing) and each.claims is not None]
    answered = _is_answered(root)
    run = RecordedRun(
        **fields,
        id=trace.run_id,
        trace_id=trace.id,
        answered=answered,
        # An audit of a run with no answer was of a draft.
        claims=(audits[-1].claims or ()) if audits and answered and root.end is not None else (),
        audit_rules=audits[-1].rules if audits else None,
        root=next(each for each in activities if each.span_id == root.span_id),
        activities=activities,
        inputs=tuple(file for each in activities for file in each.inputs),
        has_content=not root.attributes.get(keys.NO_CONTENT),
    )
    calls = run.model_calls
    counted = any(call.usage for call in calls) and all(c.usage for c in calls if c.status in ("ok", None))
    return replace(
        run,
        model=run.model or next((call.model for call in calls if call.model), None),
        # A run of ours that called no model used nothing.
        has_usage=counted if calls else not (trace.is_imported or root.lacks("usage")),
        is_opaque=root.lacks("steps"),
        earlier_steps=(
            *_profiles(run),
            *filter(_is_a_result, run.of_type(Step)),
            *[_UNSEEN] * root.lacks("steps"),
        ),
    )


def _with_decision(before: RecordedRun, turn: RecordedRun) -> RecordedRun:
    """Format version 1 has the user's word as the question, and the step that paused is there a second time."""
    paused = before.steps[-1] if before.steps and before.steps[-1].needed_a_decision else None
    if turn.decision or not paused or paused.suspended or paused.code not in [s.code for s in turn.steps[:1]]:
        return turn
    refused = any("A person refused" in str(step.error) for step in turn.of_type(Step))
    return replace(turn, question=before.question, decision=CallDecision.of(not refused, was_sent=False))


def _is_answered(root: Span) -> bool:
    """In a run recorded elsewhere, the text of a reply that was cut short is still the model's."""
    is_ours = keys.VERSION in root.attributes
    stopped = root.attributes.get(keys.RUN_STATUS, "answered") != "answered"
    return not (root.attributes.get(keys.NOT_AN_ANSWER) or (is_ours and stopped))


def _profiles(run: RecordedRun) -> list[Step]:
    return [
        Step("", each.profile, True, "profile", span_id=each.span_id, cut=bool(each.redacted), artifacts=())
        for each in run.activities
        if isinstance(each, Staging) and each.profile
    ]


def _is_a_result(step: Step) -> bool:
    """A tool's result is evidence, whether or not code printed it. A tool's description is not."""
    if step.tool == QUERY_TOOL:  # its rows are a table like a file's, and count once the code shows them
        return False
    return step.language == "tool" and (step.result is not None or (step.has_ended and step.output is None))
