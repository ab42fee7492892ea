"""An answer with its evidence, for any page that shows one, and the files that it shows."""

from collections.abc import Sequence
from functools import partial
from urllib.parse import quote

from fastapi import APIRouter, Response
from starlette.responses import HTMLResponse

from workings.errors import NotFoundError
from workings.grading.reviews import dismissed_claims
from workings.records import Artifact, RecordedRun
from workings.render.charts import figure_of, is_chart
from workings.render.pages import render_template
from workings.render.pictures import picture_type
from workings.render.previews import preview_of
from workings.render.run_view import FileView, RunView, without_repeats
from workings.server.state import CallersStore
from workings.server.transfers import download
from workings.store import Store
from workings.trace.runs import load_run

router = APIRouter()

_CHART_POLICY = (
    "sandbox allow-scripts allow-downloads; default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; "
    "img-src data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
)


def answer_view(store: Store, run: RecordedRun) -> RunView:
    trace_id, dismissed = run.trace_id, dismissed_claims(store, run)
    return RunView(run, partial(_served, trace_id), f"run-{trace_id[:8]}-", f"/traces/{trace_id}", dismissed)


def served_files(trace_id: str, records: Sequence[Artifact]) -> list[FileView]:
    return without_repeats([_served(trace_id, file) for file in records], records)


@router.get("/traces/{trace}/files/{sha256}")
def get_file(store: CallersStore, trace: str, sha256: str, name: str = "") -> Response:
    file = _file_of(load_run(store, trace), sha256, name)
    return download(file.open, file.name.rpartition("/")[2], picture_type(file) or "")


@router.get("/traces/{trace}/charts/{sha256}")
def get_chart(store: CallersStore, trace: str, sha256: str, name: str = "") -> Response:
    """A page for a frame. It has an origin of its own, so even a flaw in the drawing library reaches nothing."""
    if not is_chart(file := _file_of(load_run(store, trace), sha256, name)):
        raise NotFoundError("That file is no interactive chart.")
    html = render_template("chart.html", name=file.name, figure=figure_of(file))
    return HTMLResponse(html, headers={"content-security-policy": _CHART_POLICY})


def _file_of(run: RecordedRun, sha256: str, name: str) -> Artifact:
    made = [file for step in (*run.earlier_steps, *run.steps) for file in step.artifacts or ()]
    alike = [file for file in (*made, *run.inputs) if file.sha256 == sha256 and file.is_stored]
    file = max(alike, key=lambda file: file.name == name, default=None)
    if file is None:
        raise NotFoundError("This run has no such file, or its content was not stored.")
    return file


def _served(trace_id: str, file: Artifact) -> FileView:
    if not file.is_stored:
        return FileView(file.name, file.size, None, None, "")
    url = f"/traces/{trace_id}/files/{quote(file.sha256, safe='')}?name={quote(file.name, errors='replace')}"
    chart = url.replace("/files/", "/charts/", 1) if is_chart(file) else None
    try:
        return FileView(file.name, file.size, None, picture_type(file), url, preview_of(file), chart)
    except NotFoundError:
        return FileView(file.name, file.size, None, None, "")
