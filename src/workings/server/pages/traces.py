"""The list of traces, and a download of those that are selected."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from workings.errors import InputError, NotFoundError
from workings.records.run import STATUSES
from workings.render.run_facts import look_of
from workings.render.words import dollars, duration
from workings.server.html import page
from workings.server.pages import scripting
from workings.server.pages.list_address import BOUNDS, MOST_SELECTED, ORDERS, PERIODS, TRIAL_RESULTS, Address
from workings.server.state import CallersStore
from workings.store.traces import TraceSummary
from workings.store.words import FEW
from workings.trace import formats, indexing
from workings.trace.storage import load_trace

router = APIRouter()
router.include_router(scripting.router)

_ROWS = 50


@router.get("/traces")
def trace_list(request: Request, store: CallersStore) -> Response:
    """The whole page or, for its own script, the part that changes."""
    address, is_part = Address(request.query_params), "x-part" in request.headers
    found: Sequence[TraceSummary] = ()
    problem, matches, unindexed = "", None, 0
    gone: set[str] = set()
    try:
        gone = store.traces.missing(address.selection())
        address.selected = [each for each in address.selected if each not in gone]
        listing = address.listing()
        if listing["text"]:
            unindexed = indexing.catch_up(store)
            matches = store.traces.count(
                **{name: listing[name] for name in listing.keys() - {"order", "after"}}
            )
        found = store.traces.list(**listing, limit=_ROWS + 1)
    except NotFoundError:
        problem = "The run that this page went on from is no longer stored."
    except InputError as error:
        problem = str(error)
    runs, models = found[:_ROWS], store.traces.models()
    dismissed = store.grades.flags.dismissed_claims([run.id for run in runs if run.flagged])
    runs = [
        replace(run, flagged=run.flagged and max(run.flagged - dismissed.get(run.id, 0), 0)) for run in runs
    ]
    evaluations = {tag.removeprefix("eval=") for run in runs for tag in run.tags if tag.startswith("eval=")}
    known = {"rows": [_row(run) for run in runs], "models": models, "statuses": STATUSES, "sorts": ORDERS}
    return page(
        request,
        "traces_list.html" if is_part else "traces.html",
        status_code=400 if problem and not is_part else 200,
        address=address,
        problem=problem,
        runs=runs,
        bare=not (runs or problem or address.narrows or address.fields["after"]),
        more=len(found) > _ROWS,
        known=known | {"mostSelected": MOST_SELECTED, "gone": sorted(gone)},
        dismissed=dismissed,
        trials=store.evaluations.results_of([run.id for run in runs], evaluations) if evaluations else {},
        trial_results=TRIAL_RESULTS,
        matches=f"Over {FEW:,}" if matches and matches > FEW else matches and f"{matches:,}",
        unindexed=unindexed,
        periods=PERIODS,
        bounds=BOUNDS,
        api=scripting.API,
        look_of=look_of,
        dollars=dollars,
        duration=duration,
    )


@router.get("/traces/download")
def download_selected(
    request: Request, store: CallersStore, format: Literal["atif", "otlp"] = "atif"
) -> Response:
    """A line a run, as `workings export` writes them. Those that have been deleted since are left out."""
    if not (picked := Address(request.query_params).selection()):
        raise InputError("No run is selected. Tick some in the list first.")
    if len(gone := store.traces.missing(picked)) == len(picked):
        raise NotFoundError("None of the selected runs is stored any longer.")
    ids = [each for each in picked if each not in gone]
    convert = formats.to_otlp if format == "otlp" else formats.to_atif
    return StreamingResponse(
        (f"{json.dumps(convert(load_trace(store, trace_id)))}\n" for trace_id in ids),
        headers={"content-disposition": f'attachment; filename="runs.{format}.jsonl"'},
        media_type="application/octet-stream",
    )


def _row(run: TraceSummary) -> dict[str, Any]:
    """As a page script sees it."""
    names = ("id", "question", "status", "model", "flagged", "cost", "seconds", "tags")
    return {name: getattr(run, name) for name in names} | {"started": run.start // 10**6}
