"""`/v1/responses` and `/v1/models`."""

import asyncio
import json
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from workings.server.failures import Failure
from workings.server.openai import references
from workings.server.openai.bodies import NewResponse
from workings.server.openai.output import Output, shown
from workings.server.openai.responding import ResponseJob
from workings.server.openai.submitting import Submissions
from workings.server.openai.wire import Data, Paging, page_of_all, parsed
from workings.server.relay import Relayed
from workings.server.state import CallersStore, Shared
from workings.store import Store
from workings.store.responses import RESPONSE

router = APIRouter()


def _whole(response: Data, include: list[str] | None) -> Response:
    """In ASCII, since a model's text may hold what UTF-8 cannot."""
    return Response(json.dumps(shown(response, include)), media_type="application/json")


def _streamed(output: Output, start: int = 0) -> Response:
    headers = {"x-accel-buffering": "no"}
    return StreamingResponse(output.stream(start), headers=headers, media_type="text/event-stream")


@router.get("/models")
async def models(state: Shared, store: CallersStore) -> Data:
    names = dict.fromkeys(("default", *state.config.models))
    data = [{"id": name, "object": "model", "created": 0, "owned_by": "workings"} for name in names]
    return {"object": "list", "data": data}


@router.post("/responses")
async def create(state: Shared, store: CallersStore, request: Request) -> Response:
    body, submissions = parsed(NewResponse, raw := await request.body()), state.part(Submissions)
    home = submissions.home_of(store, body, request.headers.get("idempotency-key") or raw)
    if home != state.siblings.number:
        return Relayed(state.siblings, home, raw)
    found = submissions.submit(store, body, raw, request.headers)
    if isinstance(found, ResponseJob):
        if refusal := await asyncio.shield(found.accepted):
            raise refusal
        if not (body.stream or body.background):
            await asyncio.wait([found.task])
    output = found.output if isinstance(found, ResponseJob) else found
    return _streamed(output) if body.stream else _whole(output.response, body.include)


@router.get("/responses/{response_id}")
async def retrieve(
    state: Shared,
    store: CallersStore,
    response_id: str,
    request: Request,
    stream: bool = False,
    starting_after: Annotated[int, Query(ge=-1)] = -1,
) -> Response:
    include = request.query_params.getlist("include[]") + request.query_params.getlist("include")
    jobs = state.part(Submissions)
    if stream:
        output = jobs.replay(store, response_id, include)
        return _streamed(output, starting_after + 1 if jobs.find(store, response_id) else 0)
    return _whole(jobs.read(store, response_id), include)


@router.post("/responses/{response_id}/cancel")
async def cancel(state: Shared, store: CallersStore, response_id: str) -> Response:
    jobs = state.part(Submissions)
    if job := jobs.find(store, response_id):
        await job.cancel()
    return _whole(jobs.read(store, response_id), None)


@router.delete("/responses/{response_id}")
async def delete(state: Shared, store: CallersStore, response_id: str) -> Data:
    if job := state.part(Submissions).find(store, response_id):
        await job.cancel()
        state.part(Submissions).forget(job)
    await asyncio.to_thread(_delete, store, response_id)
    return {"id": response_id, "object": "response.deleted", "deleted": True}


def _delete(store: Store, response_id: str) -> None:
    """Its trace has all of its content, and takes the rest with it."""
    if not (trace_id := store.resources.get(RESPONSE, response_id)["workings"]["trace_id"]):
        store.resources.delete(RESPONSE, response_id)
    elif not store.deletion.delete([trace_id]).traces:
        if store.traces.has(trace_id):
            raise Failure(409, "Another server is still running this response.")
        store.deletion.finish([trace_id])
    store.deletion.erase_soon()


@router.get("/responses/{response_id}/input_items")
async def input_items(state: Shared, store: CallersStore, response_id: str, paging: Paging) -> Data:
    items = references.listed(store, state.part(Submissions).read(store, response_id)["_input"])
    return page_of_all(items, paging, "input item")
