"""The queue of flags, one at a time. Its decisions are those of `workings review`."""

import contextlib
import itertools
import json
from typing import Annotated, Any, get_args
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Request, Response

from workings.errors import InputError, LimitError, NotFoundError
from workings.evals.records import Plan, Trial
from workings.evals.stored import trial_of_trace
from workings.grading.grades import Decision
from workings.grading.queue import Queue
from workings.grading.reviews import Case, cases_of, decide, find_case, flag_on
from workings.grading.stored import history_of
from workings.server.html import page, see
from workings.server.pages import grading_job
from workings.server.pages.answers import answer_view
from workings.server.state import CallersStore, Shared, State
from workings.store import Store
from workings.trace.runs import load_run

router = APIRouter()
router.include_router(grading_job.router)

_COUNTED = 1000
_UP_NEXT = 4

Text = Annotated[str, Form()]


@router.get("/review")
def show_queue(
    request: Request,
    server: Shared,
    store: CallersStore,
    state: Decision = "open",
    rule: str = "",
    trace: str = "",
    flag: str = "",
    decided: str = "",
    number: int = 0,
    graded: str = "",
) -> Response:
    """Shows `flag`, or else one of `trace`, or else the first. Decision `number` of `decided` can be undone."""
    queue = Queue(store, state, rule)
    if flag:
        case: Case | None = _case(store, trace, flag)
    elif trace:
        cases = cases_of(store, trace)
        case = next(itertools.chain(filter(queue.holds, cases), cases), None)
        if case is None:
            raise NotFoundError(f"The trace {trace!r:.80} has no flags.")
    else:
        case = next(queue.walk(), None)
    return _page(request, server, queue, case, undo=_undo(store, decided, number), graded=graded)


@router.post("/review")
def take_decision(
    request: Request,
    server: Shared,
    store: CallersStore,
    flag: Text,
    decision: Annotated[Decision, Form()],
    trace: Text = "",
    note: Text = "",
    state: Annotated[Decision, Form()] = "open",
    rule: Text = "",
    undoing: Annotated[bool, Form()] = False,
    seen: Annotated[int | None, Form()] = None,
) -> Response:
    """`seen` is how many decisions the flag had when the form was shown."""
    queue, case, note = Queue(store, state, rule), _case(store, trace, flag), note.replace("\r\n", "\n")
    history = history_of(store, case.trace_id, case.flag.id)
    # A form that is sent twice is one decision, or undoing it would only bring back the same.
    if is_new := (decision, note) != ((history[-1].decision, history[-1].note) if history else ("open", "")):
        try:
            decide(store, case, decision, store.owner, note, seen)
        except InputError as error:
            status = 413 if isinstance(error, LimitError) else 409
            return _page(request, server, queue, case, status_code=status, problem=str(error), note=note)
    if undoing:
        return see(_link(queue, case))
    following = case if decision == "open" else next(queue.walk(case), None)
    return see(_link(queue, following, decided=case.flag.id, number=str(len(history) + is_new)))


def _case(store: Store, trace: str, flag_id: str) -> Case:
    known = (case for case in (cases_of(store, trace) if trace else ()) if case.flag.id == flag_id)
    return next(known, None) or find_case(store, flag_id)


def _link(queue: Queue, case: Case | None = None, **changes: str) -> str:
    query = {"state": queue.decision, "rule": queue.rule}
    query |= {"trace": case.trace_id, "flag": case.flag.id} if case else {}
    return "/review?" + urlencode({name: value for name, value in (query | changes).items() if value})


def _undo(store: Store, flag_id: str, number: int) -> dict[str, Any] | None:
    """The flag, that decision on it, and the one before."""
    with contextlib.suppress(NotFoundError):
        case = find_case(store, flag_id)
        if 0 < number <= len(history := history_of(store, case.trace_id, case.flag.id)):
            earlier = history[number - 2] if number > 1 else None
            return {"case": case, "number": number, "made": history[number - 1], "earlier": earlier}
    return None


def _page(request: Request, server: State, queue: Queue, case: Case | None, **given: Any) -> Response:
    store, flags = queue.store, queue.store.grades.flags
    counts = {state: flags.count(state, _COUNTED, queue.rule) for state in get_args(Decision)}
    rules = flags.count(queue.decision, _COUNTED) if queue.rule else counts[queue.decision]
    values: dict[str, Any] = {
        "queue": queue,
        "case": case,
        "link": lambda to=None, **changes: _link(queue, to, **changes),
        "counts": {state: _bounded(by_rule.total()) for state, by_rule in counts.items()},
        "rules": {name: rules[name] for name in sorted({*rules, queue.rule} - {""})},
        "counted_all": rules.total() <= _COUNTED,
        "ungraded": len(store.grades.ungraded(_COUNTED + 1)),
        "bounded": _bounded,
        "grading": grading_job.latest(server, store),
        "undo": None,
        "graded": "",
        "problem": "",
    }
    return page(request, "review.html", **values | (_about(queue, case) if case else {}) | given)


def _about(queue: Queue, case: Case) -> dict[str, Any]:
    store = queue.store
    run = load_run(store, case.trace_id)
    view, trial = answer_view(store, run), trial_of_trace(store, case.trace_id)
    same = (at for at, each in enumerate(view.claims) if flag_on(each.claim, run).id == case.flag.id)
    return {
        "run": run,
        "view": view,
        "claim": next(same, None),
        "calls": [call for call in run.calls if not call.step and call.span_id in case.flag.span_ids],
        "trial": trial,
        "expected": _expected(store, *trial) if trial else [],
        "history": history_of(store, case.trace_id, case.flag.id),
        "note": case.flag.review.note if case.flag.review else "",
        "previous": next(queue.walk(case, backwards=True), None),
        "coming": list(itertools.islice(queue.walk(case), _UP_NEXT)),
    }


def _expected(store: Store, plan: Plan, trial: Trial) -> list[str]:
    """Only a data set's tasks are stored. Of others, there is what the trial's checks said."""
    if plan.suite.startswith("dataset:"):
        with contextlib.suppress(NotFoundError):
            task = store.tasks.get(plan.suite.removeprefix("dataset:"), trial.task)
            return [json.dumps(check, ensure_ascii=False) for check in task.get("checks", ())]
    return []


def _bounded(count: int) -> str:
    return f"{_COUNTED:,}+" if count > _COUNTED else f"{count:,}"
