"""Audits and grades. A client names no rubric, grader or judge: those run as the server's user."""

import asyncio
import io
import itertools
from typing import Annotated

from fastapi import APIRouter, Query, Request

from workings.errors import InputError
from workings.grading.auditing import audit_recorded
from workings.grading.rubrics.engine import grade_run
from workings.grading.rubrics.rubric import load_rubric
from workings.grading.rubrics.stored import grades_of, reviews_of
from workings.render.data import grade_data
from workings.server.api.bodies import Json, Raw, takes, unpacked
from workings.server.api.traces import Reference
from workings.server.state import Mine, Shared
from workings.trace.formats import BadRecord, read_stream
from workings.trace.recorded import from_store

router = APIRouter()


@router.get("/traces/{trace}/audit")
def audit_trace(store: Mine, trace: Reference) -> Json:
    """Checks each figure and file in a stored run's answer against what ran."""
    return Json(audit_recorded(from_store(store, trace)).to_json())


@router.post("/audits", openapi_extra=takes("application/json", "application/octet-stream"))
def audit_run(
    state: Shared,
    store: Mine,
    request: Request,
    body: Raw,
    question: Annotated[str | None, Query(description="What was asked, if the run does not say.")] = None,
) -> Json:
    """Audits one run in any format that can be imported. Nothing is stored."""
    body = unpacked(body, request.headers.get("content-encoding", ""), state.config.json_mb)
    run, *more = itertools.islice(read_stream(io.BufferedReader(io.BytesIO(body)), "The body"), 2)
    if isinstance(run, BadRecord):
        raise InputError(str(run))
    if more:
        raise InputError(str(more[0]) if isinstance(more[0], BadRecord) else "Send one run a request.")
    return Json(audit_recorded(run, question).to_json())


@router.get("/traces/{trace}/grades")
def list_grades(store: Mine, trace: Reference) -> Json:
    """The run's newest grade under each rubric, with reviews applied."""
    run = from_store(store, trace)
    reviews = reviews_of(store, run.trace.id)
    return Json(
        {"data": [grade_data(run, each.reviewed(reviews)) for each in grades_of(store, run.trace.id)]}
    )


@router.post("/traces/{trace}/grades")
def grade_trace(store: Mine, trace: Reference) -> Json:
    """Grades the run with the default rubric, which uses no model, and stores the grade."""
    run = from_store(store, trace)
    return Json(grade_data(run, asyncio.run(grade_run(run, load_rubric()))))
