"""An answer with its evidence, for any page that shows one, and the files that it shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote

from fastapi import APIRouter, Response

from workings.errors import NotFoundError
from workings.render.pictures import picture_type
from workings.render.previews import preview_of
from workings.render.run_view import FileView, RunView, StepView, view_of, without_repeats
from workings.server.state import Mine
from workings.server.transfers import download
from workings.trace.recorded import Recorded, from_store
from workings.trace.transcript import FileRecord

router = APIRouter()


@dataclass(frozen=True)
class Result:
    """A chart, table or file that stands with the answer."""

    file: FileView
    step: StepView
    claim: int | None
    """The place of the claim about it, if the answer names it."""
    vector: FileView | None
    """The same chart as SVG."""


@dataclass(frozen=True)
class Answer(RunView):
    run: Recorded
    prefix: str
    results: list[Result]


def answer_view(run: Recorded) -> Answer:
    trace_id = run.trace.id
    prefix = f"run-{trace_id[:8]}-"
    view = view_of(run, partial(_served, trace_id), prefix=prefix, page=f"/traces/{trace_id}")
    results = {result.file.name: result for result in _results(view, len(run.transcript.steps))}
    return Answer(**vars(view), run=run, prefix=prefix, results=list(results.values()))


def served_files(trace_id: str, records: Sequence[FileRecord]) -> list[FileView]:
    return without_repeats([_served(trace_id, file) for file in records], records)


@router.get("/traces/{trace}/files/{sha256}")
def get_file(store: Mine, trace: str, sha256: str, name: str = "") -> Response:
    transcript = from_store(store, trace).transcript
    made = [file for step in (*transcript.earlier_steps, *transcript.steps) for file in step.artifacts or ()]
    alike = [file for file in (*made, *transcript.inputs) if file.sha256 == sha256 and file.open]
    file = max(alike, key=lambda file: file.name == name, default=None)
    if file is None or file.open is None:
        raise NotFoundError("This run has no such file, or its content was not stored.")
    return download(file.open, file.name.rpartition("/")[2], picture_type(file) or "")


def _served(trace_id: str, file: FileRecord) -> FileView:
    if file.open is None:
        return FileView(file.name, file.size, None, None, "")
    url = f"/traces/{trace_id}/files/{quote(file.sha256, safe='')}?name={quote(file.name, errors='replace')}"
    try:
        return FileView(file.name, file.size, None, picture_type(file), url, preview_of(file))
    except NotFoundError:
        return FileView(file.name, file.size, None, None, "")


def _results(view: RunView, steps_of_this_turn: int) -> Iterator[Result]:
    """What the answer names, and what this turn made. Tables shown on the way are left to the steps."""
    own = view.steps[len(view.steps) - steps_of_this_turn :]
    worked = [step.id for step in own if step.step.ok is not False]
    about_files = [(at, each) for at, each in enumerate(view.claims) if each.claim.kind == "file"]
    for step in view.steps:
        tables = {file.name for file in step.step.artifacts or () if file.kind == "table"}
        drawn = {file.name.removesuffix(".png") + ".svg": file.name for file in step.files if file.picture}
        vectors = {drawn[file.name]: file for file in step.files if file.name in drawn}
        for file in step.files:
            base = file.name.rpartition("/")[2]
            named = (at for at, each in about_files if each.step_id == step.id and base in each.claim.text)
            claim = next(named, None)
            is_result = step.id in (worked[-1:] if file.name in tables else worked) and file.name not in drawn
            if is_result or claim is not None:
                yield Result(file, step, claim, vectors.get(file.name))
