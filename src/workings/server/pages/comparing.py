"""Two evaluations, or two runs, side by side. A reference is never taken for a file's path."""

import contextlib
import io
from typing import Any

from fastapi import APIRouter, Request, Response

from workings.errors import InputError, NotFoundError
from workings.evals.baselines import Results
from workings.evals.changes import Comparison
from workings.evals.comparison import compare_evaluations
from workings.evals.stored import list_plans, load_plan, trial_of_trace
from workings.evals.summary import started, summarise
from workings.records import RecordedRun
from workings.render import evaluation_words as words
from workings.render.comparison_report import comparison_page, comparison_values
from workings.server.failures import failure_of
from workings.server.html import page
from workings.server.pages.answers import answer_view
from workings.server.state import CallersStore
from workings.server.transfers import download
from workings.store import Store
from workings.trace.runs import load_run

router = APIRouter()

_MARGIN = 0.05
_CHOICES = 100


@router.get("/compare")
def compare(request: Request, store: CallersStore, a: str = "", b: str = "") -> Response:
    a, b = a.strip(), b.strip()
    if not (a and b):
        return _chooser(request, store, a, b)
    try:
        kinds = {_kind(store, a), _kind(store, b)}
        if len(kinds) > 1:
            raise InputError("Compare two evaluations, or two runs, not one of each.")
        if kinds == {"run"}:
            return _runs(request, store, [load_run(store, side) for side in (a, b)])
        return _evaluations(request, store, [summarise(store, side).to_json() for side in (a, b)])
    except (NotFoundError, InputError) as error:
        return _chooser(request, store, a, b, str(error), failure_of(error).status)


@router.get("/compare/report.html")
def download_report(store: CallersStore, a: str, b: str) -> Response:
    comparison = _paired([summarise(store, side).to_json() for side in (a, b)])
    name = f"comparison-{comparison.a['id'][:8]}-{comparison.b['id'][:8]}.html"
    return download(lambda: io.BytesIO(comparison_page(comparison).encode()), name)


def _kind(store: Store, reference: str) -> str:
    for kind, find in (("evaluation", store.evaluations.find), ("run", store.traces.resolve)):
        try:
            find(reference)
        except NotFoundError:
            continue
        return kind
    raise NotFoundError(f"There is no evaluation or run {reference!r:.80}. It may have been deleted.")


def _chooser(
    request: Request, store: Store, a: str, b: str, problem: str = "", status: int = 200
) -> Response:
    plans = {plan.id: plan for plan in list_plans(store, _CHOICES)}
    for side in filter(None, (a, b)):
        with contextlib.suppress(NotFoundError, InputError):
            plan = load_plan(store, side)
            plans[plan.id] = plan
    return page(
        request,
        "compare_choose.html",
        status_code=status,
        chosen={"a": a, "b": b},
        problem=problem,
        plans=plans,
        started=started,
        runs=store.traces.list(limit=_CHOICES),
    )


def _paired(reports: list[dict[str, Any]]) -> Comparison:
    old, new = map(Results.model_validate, reports)
    return compare_evaluations(old, new, _MARGIN)


def _evaluations(request: Request, store: Store, reports: list[dict[str, Any]]) -> Response:
    try:
        values = comparison_values(_paired(reports))
        named = {flip[side]["trace_id"] for flip in values["flips"] for side in "ab"}
        values["gone"] = store.traces.missing(named - {None})
    except InputError as error:
        values = {"comparison": None, "problem": str(error), "words": words}
    return page(request, "comparison.html", served=True, reports=reports, **values)


def _runs(request: Request, store: Store, runs: list[RecordedRun]) -> Response:
    if runs[0].trace_id == runs[1].trace_id:
        raise InputError("A and B are the same run. Choose another for one of them.")
    trials = [trial_of_trace(store, run.trace_id) for run in runs]
    return page(request, "compare_runs.html", sides=[answer_view(store, run) for run in runs], trials=trials)
