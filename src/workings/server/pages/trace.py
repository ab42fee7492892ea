"""One trace: its answer, its spans, its grades, and deleting it."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse

from workings.errors import NotFoundError
from workings.evals.stored import trial_of_trace
from workings.grading.engine import grade_run
from workings.grading.reviews import update_audit
from workings.grading.rubric import load_rubric
from workings.grading.stored import grades_of, reviews_of
from workings.records import Activity, RecordedRun, Step
from workings.render.activity_view import ActivityView
from workings.render.run_view import RunView, StepView
from workings.render.timeline import timeline_of
from workings.render.words import duration
from workings.server.failures import Failure
from workings.server.html import page, see
from workings.server.pages import exporting, replaying, rows
from workings.server.pages.answers import answer_view, served_files
from workings.server.state import CallersStore
from workings.store import Store
from workings.text import counted
from workings.trace.codec import decode
from workings.trace.runs import activities_of, files_of, load_run
from workings.trace.storage import load_trace

router = APIRouter()
router.include_router(replaying.router)
router.include_router(rows.router)
router.include_router(exporting.router)

_ROWS_A_PAGE = 500
_STEP_CARDS = 100
_TURNS = 50


@router.get("/traces/{trace}")
def show_trace(
    request: Request,
    store: CallersStore,
    trace: str,
    show: str = "",
    find: Annotated[str, Query(max_length=200)] = "",
    start: Annotated[int, Query(ge=0)] = 0,
    span: str = "",
) -> Response:
    """`show` is a kind of span or `problems`, and `span` is one to open."""
    run = load_run(store, trace)
    view, reviews = answer_view(store, run), reviews_of(store, run.trace_id)
    grades = [grade.reviewed(reviews) for grade in grades_of(store, run.trace_id)]
    return page(
        request,
        "trace.html",
        run=run,
        view=view,
        cards=_step_cards(view),
        error=ActivityView(run.root).error,
        original=run.replay_of if run.replay_of and store.traces.has(run.replay_of) else "",
        grades=grades,
        trial=trial_of_trace(store, run.trace_id),
        has_flags=any(claim.flagged for claim in run.claims)
        or any(result.findings for grade in grades for result in grade.results),
        **_turns(store, run),
        **_spans(run.trace_id, run.activities, show, find.strip(), start, span),
    )


@router.get("/traces/{trace}/progress")
def get_progress(store: CallersStore, trace: str) -> Response:
    summary = store.traces.summary(trace)
    text = f"Still running: {counted(summary.steps, 'step')} so far."
    return JSONResponse({"done": summary.status != "running", "text": text})


@router.get("/traces/{trace}/spans")
def show_rows(
    request: Request,
    store: CallersStore,
    trace: str,
    show: str = "",
    find: str = "",
    start: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    """The timeline alone, to keep up with a run that is still going."""
    found = load_trace(store, trace)
    return page(request, "trace_rows.html", **_spans(found.id, activities_of(found), show, find, start, ""))


@router.get("/traces/{trace}/spans/{span}")
def show_span(request: Request, store: CallersStore, trace: str, span: str) -> Response:
    found = load_trace(store, trace)
    activity = decode(exporting.span_of(found, span), files_of(found))
    return page(request, "trace_span.html", trace_id=found.id, opened=_opened(found.id, activity))


@router.post("/traces/{trace}/grades")
def grade(store: CallersStore, trace: str) -> Response:
    found = load_trace(store, trace)
    if found.root.status == "running":
        raise Failure(409, "This run is still going. Grade it once it has ended.")
    asyncio.run(grade_run(found, load_rubric()))
    return see(f"/traces/{found.id}#grades")


@router.post("/traces/{trace}/audit")
def audit_again(store: CallersStore, trace: str) -> Response:
    update_audit(found := load_trace(store, trace))
    return see(f"/traces/{found.id}")


@router.get("/traces/{trace}/delete")
def confirm_deletion(request: Request, store: CallersStore, trace: str) -> Response:
    return page(request, "trace_delete.html", summary=store.traces.summary(trace))


@router.post("/traces/{trace}/delete")
def delete(store: CallersStore, trace: str) -> Response:
    if not store.traces.has(trace):  # only a whole id will do: `last` may be another run by now
        raise NotFoundError(f"There is no trace {trace!r:.80}.")
    if not store.deletion.delete([trace]).traces and store.traces.has(trace):
        raise Failure(409, "This run is still going. Delete it once it has ended.")
    store.deletion.erase()
    return see("/traces")


def _step_cards(view: RunView) -> list[StepView]:
    """A long run's other steps are in the timeline, which loads them as they are opened."""
    if len(view.steps) <= _STEP_CARDS:
        return view.steps
    cited = {claim.step_id for claim in view.claims} | {result.step.id for result in view.results}
    return [step for step in view.steps if step.id in cited] or view.steps[-1:]


def _turns(store: Store, run: RecordedRun) -> dict[str, Any]:
    if run.format or not run.conversation_id:
        return {"turns": [], "carried": run.earlier_questions}
    earlier = store.traces.list(conversation_id=run.conversation_id, until=run.root.start, limit=_TURNS)
    return {"turns": earlier[::-1], "carried": ()}


def _spans(
    trace_id: str, activities: Sequence[Activity], show: str, find: str, start: int, wanted: str
) -> dict[str, Any]:
    timeline = timeline_of(activities)
    rows = [
        row
        for row in timeline.rows
        if (row.problem if show == "problems" else show in ("", row.activity.kind))
        and (not find or row.mentions(find))
    ]
    place = next((at for at, row in enumerate(rows) if row.activity.span_id == wanted), None)
    start = min(start if place is None else place, max(len(rows) - 1, 0)) // _ROWS_A_PAGE * _ROWS_A_PAGE
    chosen = {name: value for name, value in (("show", show), ("find", find)) if value}

    def query(first: int) -> str:
        return urlencode(chosen | {"start": first}) if 0 <= first < len(rows) else ""

    return {
        "trace_id": trace_id,
        "rows": rows[start : start + _ROWS_A_PAGE],
        "matching": len(rows),
        "start": start,
        "pages": {
            "before": query(start - _ROWS_A_PAGE),
            "here": query(start),
            "after": query(start + _ROWS_A_PAGE),
        },
        "scale": timeline.seconds and duration(timeline.seconds),
        "kinds": Counter(each.kind for each in activities),
        "problems": sum(bool(row.problem) for row in timeline.rows),
        "show": show,
        "find": find,
        "opened": None if place is None else _opened(trace_id, rows[place].activity),
    }


def _opened(trace_id: str, activity: Activity) -> dict[str, Any]:
    made = activity.artifacts if isinstance(activity, Step) else None
    files = {"input": served_files(trace_id, activity.inputs), "output": served_files(trace_id, made or ())}
    return {"view": ActivityView(activity), "files": files}
