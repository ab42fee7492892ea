"""Applies a rubric to one run. Whatever a grader does, the other rules go on."""

import asyncio
import inspect
import traceback
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from dataclasses import replace

from workings.errors import InputError, LimitError, WorkingsError
from workings.grading.grader import Finding, NothingRecorded
from workings.grading.grades import Flag, Grade, RuleResult, Verdict, fit_to_keep, flag_of
from workings.grading.judge import Hearing, Judge
from workings.grading.rubric import Rubric, Rule
from workings.grading.stored import load_grade, make_latest, reviews_of, save_grade
from workings.records import RecordedRun, Usage
from workings.trace.runs import run_of
from workings.trace.spans import Trace

_FINDINGS = 10_000


async def grade_run(trace: Trace, rubric: Rubric) -> Grade:
    """The grade, with reviews applied. For a stored trace it is stored, and made only once a version."""
    store = trace.store
    earlier = store and load_grade(store, trace, rubric.version)
    if store and earlier and not earlier.has_errors:
        grade = earlier
        make_latest(store, grade)
    else:
        # Only the rules that had an error run again, so that a judge is not paid twice.
        kept = (
            {each.rule: each for each in earlier.results if each.verdict != "grader_error"} if earlier else {}
        )
        run = run_of(trace)
        results = [kept.get(rule.name) or await _apply(rule, run) for rule in rubric.rules]
        if earlier:
            results = list(map(_with_earlier_usage, results, earlier.results))
        grade = Grade(trace.id, rubric.name, rubric.version, tuple(results))
        if store:
            save_grade(store, trace, grade)
    return grade.reviewed(reviews_of(store, trace.id)) if store else grade


async def new_grade(run: RecordedRun, rubric: Rubric) -> Grade:
    """Neither looked for in the store nor put there."""
    results = [await _apply(rule, run) for rule in rubric.rules]
    return Grade(run.trace_id, rubric.name, rubric.version, tuple(results))


def _with_earlier_usage(result: RuleResult, earlier: RuleResult) -> RuleResult:
    """Unreadable replies were paid for too."""
    return result if result is earlier else replace(result, usage=result.usage + earlier.usage)


async def _apply(rule: Rule, run: RecordedRun) -> RuleResult:
    hearing = Hearing()
    # A claim may rest on a step of an earlier turn, which is in another trace.
    known = {each.span_id for each in (*run.activities, *run.earlier_steps)}
    flags: dict[str, Flag] = {}
    verdict: Verdict
    try:
        count = 0
        async for found in _findings(rule, run, hearing):
            if (count := count + 1) > _FINDINGS:
                raise LimitError(f"The grader gave more than {_FINDINGS:,} findings.")
            flag = flag_of(_checked(found, known), rule.name, run.trace_id, run.span_id)
            flags.setdefault(flag.id, flag)
        verdict, note = "pass", hearing.reason_to_pass
    except NothingRecorded as absence:
        verdict, note = "nothing_recorded", str(absence) or "What this rule needs was not recorded."
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise  # the caller was cancelled, which is no fault of the grader
        flags.clear()
        verdict, note = "grader_error", _describe(error)
    judge = rule.grader.model.info.name if isinstance(rule.grader, Judge) else None
    usage = Usage.total(reply.spent for reply in hearing.replies)
    verdict = "fail" if flags else verdict
    return RuleResult(
        rule.name, rule.description, verdict, fit_to_keep(note), tuple(flags.values()), judge, usage
    )


async def _findings(rule: Rule, run: RecordedRun, hearing: Hearing) -> AsyncIterator[object]:
    grader = rule.grader
    given: object = grader.grade(run, hearing) if isinstance(grader, Judge) else grader.grade(run)
    if inspect.isawaitable(given):
        given = await given
    if isinstance(given, AsyncIterable):
        async for item in given:
            yield item
    elif isinstance(given, Iterable) and not isinstance(given, str | dict):
        for item in given:
            yield item
    else:
        raise InputError(f"`grade` must return a list of findings, empty for a pass, not {given!r:.80}.")


def _checked(found: object, span_ids: set[str]) -> Finding:
    if not isinstance(found, Finding) or not isinstance(found.message, str):
        raise InputError(f"`grade` must give Finding(message, span_ids), not {found!r:.80}.")
    named = [found.span_ids] if isinstance(found.span_ids, str) else list(found.span_ids)
    for span_id in named:
        if span_id not in span_ids:
            raise InputError(f"A finding names {span_id!r:.80}, which is not a span of this run.")
    return replace(found, span_ids=named)


def _describe(error: BaseException) -> str:
    if isinstance(error, WorkingsError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    frame = next((each for each in frames if each.filename != __file__), frames[-1])
    return f"{type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})"
