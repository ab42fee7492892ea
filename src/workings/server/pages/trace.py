"""One trace: its answer, its spans, its grades, and deleting it."""

import asyncio
from collections import Counter
from dataclasses import replace
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse

from workings.errors import NotFoundError
from workings.grading.rubrics.engine import grade_run
from workings.grading.rubrics.rubric import load_rubric
from workings.grading.rubrics.stored import grades_of, reviews_of
from workings.render.report import facts_of
from workings.render.span_view import span_view
from workings.render.waterfall import waterfall_of
from workings.render.words import counted, duration
from workings.server.failures import Failure
from workings.server.html import page, see
from workings.server.pages import exporting, replaying
from workings.server.pages.answers import Answer, answer_view, served_files
from workings.server.state import Mine
from workings.store import Store
from workings.trace import keys
from workings.trace.recorded import Recorded, from_store
from workings.trace.records import Span, Trace
from workings.trace.storage import load_trace
from workings.trace.transcript import files_of

router = APIRouter()
router.include_router(replaying.router)
router.include_router(exporting.router)

_ROWS_A_PAGE = 500
_STEP_CARDS = 100
_TURNS = 50


@router.get("/traces/{trace}")
def show_trace(
    request: Request,
    store: Mine,
    trace: str,
    show: str = "",
    find: Annotated[str, Query(max_length=200)] = "",
    start: Annotated[int, Query(ge=0)] = 0,
    span: str = "",
) -> Response:
    """`show` is a kind of span or `problems`, and `span` is one to open."""
    run = from_store(store, trace)
    root, trace_id = run.trace.root, run.trace.id
    view = answer_view(run) if run.trace.has_content and root.status != "running" else None
    reviews = reviews_of(store, trace_id)
    grades = [grade.reviewed(reviews) for grade in grades_of(store, trace_id)]
    original = str(root.attributes.get(keys.REPLAY_OF, ""))
    return page(
        request,
        "trace.html",
        run=run,
        question=str(root.attributes.get(keys.INPUT) or ""),
        view=view,
        cards=view and _with_fewer_steps(view),
        facts=dict(facts_of(run)) | _more_facts(run.trace),
        tags=store.traces.summary(trace_id).tags,
        error=span_view(root).error,
        original=original if original and store.traces.has(original) else "",
        grades=grades,
        has_flags=any(claim.get("flagged") for claim in run.trace.claims or ())
        or any(result.findings for grade in grades for result in grade.results),
        **_turns(store, run),
        **_spans(store, run.trace, show, find.strip(), start, span),
    )


@router.get("/traces/{trace}/progress")
def get_progress(store: Mine, trace: str) -> Response:
    summary = store.traces.summary(trace)
    text = f"Still running: {counted(summary.steps, 'step')} so far."
    return JSONResponse({"done": summary.status != "running", "text": text})


@router.get("/traces/{trace}/spans")
def show_rows(
    request: Request,
    store: Mine,
    trace: str,
    show: str = "",
    find: str = "",
    start: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    """The waterfall alone, to keep up with a run that is still going."""
    return page(request, "trace_rows.html", **_spans(store, load_trace(store, trace), show, find, start, ""))


@router.get("/traces/{trace}/spans/{span}")
def show_span(request: Request, store: Mine, trace: str, span: str) -> Response:
    return page(
        request, "trace_span.html", opened=_opened(store, exporting.span_of(load_trace(store, trace), span))
    )


@router.post("/traces/{trace}/grades")
def grade(store: Mine, trace: str) -> Response:
    run = from_store(store, trace)
    if run.trace.root.status == "running":
        raise Failure(409, "This run is still going. Grade it once it has ended.")
    asyncio.run(grade_run(run, load_rubric()))
    return see(f"/traces/{run.trace.id}#grades")


@router.get("/traces/{trace}/delete")
def confirm_deletion(request: Request, store: Mine, trace: str) -> Response:
    return page(request, "trace_delete.html", summary=store.traces.summary(trace))


@router.post("/traces/{trace}/delete")
def delete(store: Mine, trace: str) -> Response:
    if not store.traces.has(trace):  # only a whole id will do: `last` may be another run by now
        raise NotFoundError(f"There is no trace {trace!r:.80}.")
    if not store.deletion.delete([trace]).traces and store.traces.has(trace):
        raise Failure(409, "This run is still going. Delete it once it has ended.")
    store.deletion.erase()
    return see("/traces")


def _with_fewer_steps(view: Answer) -> Answer:
    """A long run's other steps are in the waterfall, which loads them as they are opened."""
    if len(view.steps) <= _STEP_CARDS:
        return view
    cited = {claim.step_id for claim in view.claims} | {result.step.id for result in view.results}
    return replace(view, steps=[step for step in view.steps if step.id in cited] or view.steps[-1:])


def _more_facts(trace: Trace) -> dict[str, object]:
    own = trace.root.attributes
    facts = {
        "Model calls": trace.totals.model_calls,
        "Revision": own.get(keys.REVISION),
        "Conversation": own.get(keys.CONVERSATION_ID),
        "Trace": trace.id if keys.SOURCE_ID in own else None,
    }
    return {name: value for name, value in facts.items() if value}


def _turns(store: Store, run: Recorded) -> dict[str, Any]:
    root = run.trace.root
    if run.format or not (conversation := str(root.attributes.get(keys.CONVERSATION_ID, ""))):
        return {"turns": [], "carried": run.transcript.earlier_questions}
    earlier = store.traces.list(conversation_id=conversation, until=root.start, limit=_TURNS)
    return {"turns": earlier[::-1], "carried": ()}


def _spans(store: Store, trace: Trace, show: str, find: str, start: int, wanted: str) -> dict[str, Any]:
    fall = waterfall_of(trace)
    rows = [
        row
        for row in fall.rows
        if (row.problem if show == "problems" else show in ("", row.span.kind))
        and (not find or row.mentions(find))
    ]
    place = next((at for at, row in enumerate(rows) if row.span.span_id == wanted), None)
    start = min(start if place is None else place, max(len(rows) - 1, 0)) // _ROWS_A_PAGE * _ROWS_A_PAGE
    chosen = {name: value for name, value in (("show", show), ("find", find)) if value}

    def query(first: int) -> str:
        return urlencode(chosen | {"start": first}) if 0 <= first < len(rows) else ""

    return {
        "trace": trace,
        "rows": rows[start : start + _ROWS_A_PAGE],
        "matching": len(rows),
        "start": start,
        "pages": {
            "before": query(start - _ROWS_A_PAGE),
            "here": query(start),
            "after": query(start + _ROWS_A_PAGE),
        },
        "scale": fall.seconds and duration(fall.seconds),
        "kinds": Counter(span.kind for span in trace.spans),
        "problems": sum(bool(row.problem) for row in fall.rows),
        "show": show,
        "find": find,
        "opened": None if place is None else _opened(store, rows[place].span),
    }


def _opened(store: Store, span: Span) -> dict[str, Any]:
    files = {role: served_files(span.trace_id, files_of(span, role, store)) for role in ("input", "output")}
    return {"span": span, "view": span_view(span), "files": files}
