"""Stored traces and their artifacts. Routes that are not async run in a thread."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from workings.errors import InputError, NotFoundError
from workings.records.run import STATUSES
from workings.render.data import listed_trace, trace_data
from workings.server.api.bodies import Json
from workings.server.failures import Failure
from workings.server.state import CallersStore
from workings.server.transfers import download
from workings.trace.filters import checked_status, moment_of
from workings.trace.runs import load_run
from workings.trace.storage import load_trace

router = APIRouter()

Reference = Annotated[str, Path(description="An id, its start, or last.")]
Limit = Annotated[int, Query(ge=1, le=1000, description="How many to list.")]


@router.get("/traces")
def list_traces(
    store: CallersStore,
    status: Annotated[str | None, Query(description=f"One of {', '.join(STATUSES)}.")] = None,
    model: Annotated[str | None, Query(description="Only runs of this model.")] = None,
    tag: Annotated[list[str] | None, Query(max_length=20, description="Repeat it to need more.")] = None,
    session: Annotated[str | None, Query(description="Only runs of this session or conversation.")] = None,
    revision: Annotated[str | None, Query(description="Only runs of this version of the agent.")] = None,
    cause: Annotated[str | None, Query(description="Only runs with this cause of the overview's.")] = None,
    flagged: Annotated[bool, Query(description="Only runs with a flagged claim.")] = False,
    since: Annotated[str | None, Query(description="Started then or later: 2h, 7d, 2025-03-01.")] = None,
    until: Annotated[str | None, Query(description="Started before this time.")] = None,
    limit: Limit = 20,
    after: Annotated[str | None, Query(description="The last id of the page before.")] = None,
) -> Json:
    """Recorded runs, newest first."""
    try:
        checked_status(status)
    except InputError as error:
        raise Failure(400, str(error), param="status") from None
    found = store.traces.list(
        status=status,
        model=model,
        tags=tag or (),
        conversation_id=session,
        revision=revision,
        cause=cause,
        flagged=flagged,
        since=moment_of(since, "since"),
        until=moment_of(until, "until"),
        after=after,
        limit=limit + 1,
    )
    return Json({"data": [listed_trace(run) for run in found[:limit]], "has_more": len(found) > limit})


@router.get("/traces/{trace}")
def get_trace(store: CallersStore, trace: Reference) -> Json:
    """One run: the request, each step, the answer, its claims and every span."""
    return Json(trace_data(load_trace(store, trace)))


@router.get("/traces/{trace}/artifacts/{name:path}", response_class=Response)
def get_artifact(
    store: CallersStore,
    trace: Reference,
    name: Annotated[str, Path(description="As the run's steps give it.")],
) -> Response:
    """The last version of a file that the run made, as a download."""
    if (file := load_run(store, trace).artifacts.get(name)) is None:
        raise NotFoundError(f"This run made no artifact {name!r:.200}.")
    if not file.is_stored:
        raise NotFoundError(f"The content of {name!r:.200} was not stored.")
    return download(file.open, name, file.media_type)


@router.delete("/traces/{trace}")
def delete_trace(store: CallersStore, trace: Reference) -> Json:
    """Deletes a run for good, with its grades and the files that nothing else needs."""
    trace_id = store.traces.resolve(trace)
    if not store.deletion.delete([trace_id]).traces and store.traces.has(trace_id):
        raise Failure(409, f"The trace {trace_id} is still running.")
    return Json({"id": trace_id, "erased": store.deletion.erase()})
