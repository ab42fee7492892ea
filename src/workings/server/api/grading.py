"""Audits and grades. A client names no rubric, grader or judge: those run as the server's user."""

import asyncio
import io
import itertools
from collections import defaultdict
from typing import Annotated

from fastapi import APIRouter, Query, Request

from workings.errors import InputError, LimitError
from workings.grading import one_run
from workings.grading.engine import grade_run
from workings.grading.reviews import update_audit
from workings.grading.rubric import load_rubric
from workings.grading.stored import grades_of, reviews_of
from workings.render.data import grade_data
from workings.server.api.bodies import Json, Raw, takes, unpacked
from workings.server.api.traces import Reference
from workings.server.state import CallersStore, Shared, State
from workings.trace.formats import BadRecord, read_stream
from workings.trace.runs import as_recorded
from workings.trace.storage import load_trace

router = APIRouter()

# An audit takes seconds, and a hundred megabytes, for each million.
_MOST_CHARACTERS = 2_000_000


@router.get("/traces/{trace}/audit")
def audit_trace(store: CallersStore, trace: Reference) -> Json:
    """Checks each figure and file in a stored run's answer against what ran."""
    return Json(one_run.audit_trace(load_trace(store, trace)).to_json())


@router.post("/traces/{trace}/audit")
def update_trace_audit(store: CallersStore, trace: Reference) -> Json:
    """Audits the run again if it was judged by older rules, and stores that. Reviews are kept."""
    update_audit(found := load_trace(store, trace))
    return audit_trace(store, found.id)


def _turns(state: State) -> dict[str, asyncio.Lock]:
    """One at a time for each owner, since a large one takes hundreds of megabytes."""
    return defaultdict(asyncio.Lock)


@router.post("/audits", openapi_extra=takes("application/json", "application/octet-stream"))
async def audit_run(
    state: Shared,
    store: CallersStore,
    request: Request,
    body: Raw,
    question: Annotated[str | None, Query(description="What was asked, if the run does not say.")] = None,
) -> Json:
    """Audits one run in any format that can be imported. Nothing is stored."""
    encoding = request.headers.get("content-encoding", "")
    async with state.part(_turns)[store.owner]:
        return await asyncio.to_thread(
            lambda: _audit(unpacked(body, encoding, state.config.json_mb), question)
        )


def _audit(body: bytes, question: str | None) -> Json:
    run, *more = itertools.islice(read_stream(io.BufferedReader(io.BytesIO(body)), "The body"), 2)
    if isinstance(run, BadRecord):
        raise InputError(str(run))
    if more:
        raise InputError(str(more[0]) if isinstance(more[0], BadRecord) else "Send one run a request.")
    told = as_recorded(run)
    size = len(told.answer or "") + sum(len(step.output or "") for step in told.steps)
    if size > _MOST_CHARACTERS:
        raise LimitError(
            f"The answer and the steps' output have {size:,} characters, past the limit of {_MOST_CHARACTERS:,}. "
            "`workings audit FILE` has no such limit."
        )
    return Json(one_run.audit_trace(run, question).to_json())


@router.get("/traces/{trace}/grades")
def list_grades(store: CallersStore, trace: Reference) -> Json:
    """The run's newest grade under each rubric, with reviews applied."""
    run = load_trace(store, trace)
    reviews = reviews_of(store, run.id)
    return Json({"data": [grade_data(run, each.reviewed(reviews)) for each in grades_of(store, run.id)]})


@router.post("/traces/{trace}/grades")
def grade_trace(store: CallersStore, trace: Reference) -> Json:
    """Grades the run with the default rubric, which uses no model, and stores the grade."""
    run = load_trace(store, trace)
    return Json(grade_data(run, asyncio.run(grade_run(run, load_rubric()))))
