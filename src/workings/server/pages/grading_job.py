"""Grades all of an owner's ungraded runs, as one job that the review page watches."""

import asyncio
import contextlib
import threading
from typing import Any

from fastapi import APIRouter, Response

from workings.errors import NotFoundError
from workings.grading.queue import grade_ungraded
from workings.server.html import see
from workings.server.pages.watched_jobs import WatchedJob, progress_of, record_of
from workings.server.state import CallersStore, Shared, State
from workings.store import Store

router = APIRouter()

_KIND = "grading"


@router.post("/review/grade")
async def start_grading(state: Shared, store: CallersStore) -> Response:
    """A second press joins the job that is running."""
    if (last := await asyncio.to_thread(latest, state, store)) and last["progress"]:
        return see(f"/review?graded={last['id']}")
    await asyncio.to_thread(store.resources.discard, _KIND, [last["id"]] if last else [])
    job_id = await WatchedJob(store, _KIND, _grade, contextlib.ExitStack()).start(state)
    return see(f"/review?graded={job_id}")


@router.get("/review/grade/{job_id}")
def get_progress(state: Shared, store: CallersStore, job_id: str) -> Response:
    return progress_of(state, store, _KIND, job_id)


def latest(state: State, store: Store) -> dict[str, Any] | None:
    with contextlib.suppress(NotFoundError):
        for record in store.resources.list(_KIND, limit=1):
            return record_of(state, store, _KIND, record["id"])
    return None


async def _grade(job: WatchedJob) -> int:
    stop = threading.Event()

    async def grade_all() -> int:
        done = 0
        async for done, total in grade_ungraded(job.store):
            job.say(f"Grading: {done:,} of {total:,} runs")
            if stop.is_set():
                break
        return done

    try:
        return await asyncio.to_thread(lambda: asyncio.run(grade_all()))
    finally:
        stop.set()  # a shutdown cannot cancel a thread
