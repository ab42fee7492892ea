"""Takes in runs that were recorded elsewhere, audits them and stores them."""

import asyncio
import contextlib
import io
import os
import threading
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.datastructures import UploadFile

from workings.errors import InputError, NotFoundError
from workings.server.html import page, see
from workings.server.pages.watched_jobs import WatchedJob, progress_of, record_of
from workings.server.state import CallersStore, Shared, State
from workings.store import Store
from workings.text import counted
from workings.trace.formats import BadRecord, read_stream
from workings.trace.formats.documents import MAX_RECORD
from workings.trace.importing import Importer
from workings.trace.spans import Trace

router = APIRouter()

_KIND = "import"
_FILES = 200
_RUNS_LISTED, _PROBLEMS_LISTED, _PROBLEM_CHARACTERS = 500, 100, 1000
_RESULTS_KEPT = 50
_AT_ONCE = 2

Source = tuple[str, "io.BufferedReader[Any]"]


@dataclass
class Tally:
    added: int = 0
    known: int = 0
    tagged: int = 0
    flagged: int = 0
    bad: int = 0
    runs: list[tuple[str, bool]] = field(default_factory=list)
    """The first ones and the first flagged ones, each as its trace's id and whether it is new."""
    problems: list[str] = field(default_factory=list)

    def refuse(self, problem: str) -> None:
        self.bad += 1
        if len(self.problems) < _PROBLEMS_LISTED:
            self.problems.append(problem[:_PROBLEM_CHARACTERS])


@router.get("/import")
def show_form(request: Request, state: Shared) -> Response:
    return _page(request, state)


@router.post("/import")
async def start_import(request: Request, state: Shared, store: CallersStore) -> Response:
    with contextlib.ExitStack() as opened:
        async with request.form(max_files=_FILES, max_part_size=state.config.json_mb << 20) as form:
            text, tag = (
                value if isinstance(value := form.get(name), str) else "" for name in ("text", "tag")
            )
            # Each gets a descriptor of its own, which outlives the request.
            sources: list[Source] = [
                (file.filename, opened.enter_context(open(os.dup(file.file.fileno()), "rb")))
                for file in form.getlist("files")
                if isinstance(file, UploadFile) and file.filename
            ]
        if text.strip():
            sources.append(("The pasted text", io.BufferedReader(io.BytesIO(text.encode(errors="replace")))))
        refused = partial(_page, request, state, status_code=400, text=text, tag=tag)
        if not sources:
            return refused(problems=["Choose a file, or paste a run."])
        try:
            importer = Importer(store, [tag.strip()] if tag.strip() else ())
        except InputError as error:
            return refused(problems=[str(error)])
        work = partial(_import, state, store, importer, sources)
        import_id = await WatchedJob(store, _KIND, work, opened.pop_all()).start(state)
    result = (await asyncio.to_thread(record_of, state, store, _KIND, import_id))["result"]
    return (
        refused(problems=result["problems"]) if result and not result["runs"] else see(f"/import/{import_id}")
    )


@router.get("/import/{import_id}")
def show_import(request: Request, state: Shared, store: CallersStore, import_id: str) -> Response:
    record = record_of(state, store, _KIND, import_id)
    result, runs = record["result"], []
    if result and len(result["runs"]) == 1 and not (result["bad"] or result["known"]):
        return see(f"/traces/{result['runs'][0][0]}")
    for trace_id, added in result["runs"] if result else ():
        with contextlib.suppress(NotFoundError):  # deleted since
            runs.append((store.traces.summary(trace_id), added))
    runs.sort(key=lambda run: not run[0].flagged)
    return _page(request, state, record=record, runs=runs)


@router.get("/import/{import_id}/progress")
def get_progress(state: Shared, store: CallersStore, import_id: str) -> Response:
    return progress_of(state, store, _KIND, import_id)


def _page(request: Request, state: State, **values: Any) -> Response:
    limits = {
        "files": _FILES,
        "upload_mb": state.config.upload_mb,
        "record_mb": MAX_RECORD >> 20,
        "pasted_mb": state.config.json_mb,
    }
    empty: dict[str, Any] = {"record": None, "problems": [], "text": "", "tag": ""}
    return page(request, "import.html", limits=limits, counted=counted, **empty | values)


def _turns(state: State) -> asyncio.Semaphore:
    return asyncio.Semaphore(_AT_ONCE)


async def _import(
    state: State,
    store: Store,
    importer: Importer,
    sources: list[Source],
    job: WatchedJob,
) -> Tally:
    tally, stop = Tally(), threading.Event()

    def add(run: Trace) -> None:
        imported = importer.add(run)
        tally.added += imported.added
        tally.known += not imported.added
        tally.tagged += imported.tagged
        tally.flagged += (is_flagged := bool(store.traces.summary(imported.trace_id).flagged))
        if len(tally.runs) < _RUNS_LISTED or (is_flagged and tally.flagged <= _RUNS_LISTED):
            tally.runs.append((imported.trace_id, imported.added))

    def read_all() -> None:
        for name, stream in sources:
            job.say(f"Reading {name:.200}")
            stream.seek(0)
            for item in read_stream(stream, name):
                if stop.is_set():
                    return
                try:
                    if isinstance(item, BadRecord):
                        tally.refuse(str(item))
                    else:
                        add(item)
                except InputError as error:
                    tally.refuse(f"{name}: {error}")
                job.say(f"{counted(tally.added + tally.known, 'run')} so far, in {name:.200}")
        for old in store.resources.list(_KIND)[_RESULTS_KEPT:]:
            with contextlib.suppress(NotFoundError):
                store.resources.delete(_KIND, old["id"])

    job.say("Waiting for another import to end")
    try:
        async with state.part(_turns):
            await asyncio.to_thread(read_all)
    finally:
        stop.set()  # a shutdown cannot cancel a thread
    return tally
