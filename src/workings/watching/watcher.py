"""Looks at the runs that have ended: grades them by their owner's plan, counts them, and raises alerts."""

import asyncio
import contextlib
import hashlib
import logging
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from workings.errors import NotFoundError, StoreError, WorkingsError
from workings.grading.engine import grade_run, new_grade
from workings.grading.grades import Grade
from workings.grading.stored import grades_of, reviews_of, save_grade
from workings.records import RecordedRun
from workings.sandbox import run_sync
from workings.store import Store
from workings.store.tallies import PERIODS, Share
from workings.trace.runs import run_of
from workings.trace.spans import Trace
from workings.trace.storage import load_trace
from workings.watching import alerts
from workings.watching.plan import Plan, plan_of
from workings.watching.shares import is_counted, share_of
from workings.watching.spending import CapReached, Metered, of_a_judge

log = logging.getLogger(__name__)

JUDGE, RATES = "judge the run", "look at the rates"
SECONDS_FOR_THE_REST = 300.0
"""How long a trace that lacks its root is given, after its latest span, before it counts as it is."""
_SECONDS_BETWEEN_TRIES = 60
_JUDGE_TRIES = 3


@dataclass
class Looked:
    again_in: dict[str, float] = field(default_factory=dict)
    counted: list[tuple[Share | None, Share]] = field(default_factory=list)
    """What each run added before, and what it does now."""


def look_at(store: Store, trace_ids: Collection[str]) -> Looked:
    """Each may be looked at any number of times. With a plan that does not load they are counted, and come again."""
    looked, shares, stored_times = Looked(), {}, store.traces.stored_times(trace_ids)
    try:
        plan = plan_of(store)
    except WorkingsError as error:
        log.error("Runs wait to be graded: %s", error, extra={"owner": store.owner})
        plan, looked.again_in = None, dict.fromkeys(stored_times, _SECONDS_BETWEEN_TRIES)
    with asyncio.Runner() as runner:
        for trace_id, stored in stored_times.items():
            try:
                trace = load_trace(store, trace_id)
                if (
                    trace.root.lacks("root")
                    and (wait := SECONDS_FOR_THE_REST - (time.time_ns() - stored) / 1e9) > 0
                ):
                    looked.again_in[trace_id] = wait
                elif is_counted(run := run_of(trace)):
                    grades = grades_of(store, trace_id)
                    if plan:
                        grades = _graded(store, plan, trace, run, grades, stored, runner)
                    shares[trace_id] = share_of(run, trace.root.start, grades, reviews_of(store, trace_id))
            except NotFoundError:  # deleted meanwhile
                continue
            except StoreError:
                raise
            except Exception:
                log.exception("A run could not be read", extra={"owner": store.owner, "trace_id": trace_id})
                looked.again_in[trace_id] = 86_400
    if shares:
        before = store.tallies.put(shares, stored_times)
        looked.counted = [(earlier, shares[trace_id]) for trace_id, earlier in before.items()]
        if plan and any(alert.rate for alert in plan.alerts):
            store.chores.add(RATES, [""], seconds=1)
    return looked


def _graded(
    store: Store,
    plan: Plan,
    trace: Trace,
    run: RecordedRun,
    grades: list[Grade],
    stored: int,
    runner: asyncio.Runner,
) -> list[Grade]:
    rubric = plan.rubric.for_all
    grade = next((each for each in grades if each.version == rubric.version and not each.stale), None)
    if grade is None:
        grade = runner.run(new_grade(run, rubric))
        save_grade(store, trace, grade, is_news=False)
    if _is_news(plan, trace, stored) and any(result.findings for result in grade.results):
        alerts.on_findings(store, plan, run, grade.reviewed(reviews_of(store, trace.id)))
    was_judged = any(each.rubric == plan.rubric.name_of_judges and not each.stale for each in grades)
    if plan.judging and not was_judged and _is_in_sample(trace.id, plan.judging.sample):
        store.chores.add(JUDGE, [trace.id])
    return [grade, *(each for each in grades if each.rubric != rubric.name)]


def _is_news(plan: Plan, trace: Trace, stored: int) -> bool:
    """Neither the backlog nor an import of old runs raises an alert."""
    return stored >= plan.since and (trace.root.end or 0) > stored - PERIODS["day"]


def _is_in_sample(trace_id: str, share: float) -> bool:
    """By its id, so that the same runs are chosen however often they are looked at."""
    return int.from_bytes(hashlib.sha256(trace_id.encode()).digest()[:8]) < share * 2**64


def judge(store: Store, trace_id: str, tries: int, metered: Callable[..., Metered]) -> float | None:
    """`metered(name, purse)` gives the model. A run that comes past the day's caps is not judged."""
    plan = plan_of(store)
    if not (plan and plan.judging and (stored := store.traces.stored_times([trace_id]).get(trace_id))):
        return None
    purse = of_a_judge(store, plan.judging.dollars_a_day)
    model = metered(plan.judging.model, purse)
    try:
        model.check()
        if purse.sums.get("runs", 0) >= plan.judging.runs_a_day:
            raise CapReached(f"The judge has seen its {plan.judging.runs_a_day:,} runs for the day.")
    except CapReached as reason:
        if purse.add(passed_over=1)["passed_over"] == 1:
            log.warning("Runs are not judged for now. %s", reason, extra={"owner": store.owner})
        return None
    purse.add(runs=1)
    with contextlib.suppress(NotFoundError):
        grade = run_sync(grade_run(trace := load_trace(store, trace_id), plan.rubric.judged_by(model)))
        if _is_news(plan, trace, stored):
            alerts.on_findings(store, plan, run_of(trace), grade)
        if grade.has_errors and tries < _JUDGE_TRIES:
            return float(_SECONDS_BETWEEN_TRIES * tries)
    return None


def look_at_rates(store: Store) -> float | None:
    """A rate that is raised is looked at again even if no run comes, so that it can fall."""
    plan = plan_of(store)
    return _SECONDS_BETWEEN_TRIES if plan and alerts.on_rates(store, plan) else None
