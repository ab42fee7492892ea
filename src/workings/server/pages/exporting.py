"""A trace as a download: a notebook with its files, a report, a task, or one span as JSON."""

import io
import itertools
import json
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from typing import IO

from fastapi import APIRouter, Response

from workings.errors import InputError, LimitError, NotFoundError
from workings.evals.from_trace import task_from_trace
from workings.evals.loading.writing import TASK_FILE
from workings.evals.task import content_of
from workings.grading.reviews import dismissed_claims
from workings.records import RecordedRun
from workings.render.data import json_text
from workings.render.notebook import notebook_of
from workings.render.report import report_of
from workings.server.state import CallersStore
from workings.server.transfers import download
from workings.store import Store
from workings.trace.runs import load_run
from workings.trace.spans import Span, Trace
from workings.trace.storage import load_trace

router = APIRouter()

_NAME_CHARACTERS = 60
_LARGEST_TASK_MB = 128


@router.get("/traces/{trace}/notebook")
def get_notebook(store: CallersStore, trace: str) -> Response:
    """A zip, because the notebook needs the folder of inputs beside it."""
    run = _with_content(store, trace)
    stem = f"run-{run.trace_id[:12]}"
    return download(lambda: _zipped_notebook(run, stem), f"{stem}.zip")


@router.get("/traces/{trace}/report")
def get_report(store: CallersStore, trace: str) -> Response:
    run = _with_content(store, trace)
    dismissed = dismissed_claims(store, run)
    return download(
        lambda: io.BytesIO(report_of(run, dismissed).encode(errors="replace")),
        f"run-{run.trace_id[:12]}.html",
    )


@router.get("/traces/{trace}/task")
def get_task(store: CallersStore, trace: str) -> Response:
    run = _with_content(store, trace)
    if sum(file.size for file in run.inputs) > _LARGEST_TASK_MB << 20:
        raise LimitError(
            f"Its files have over {_LARGEST_TASK_MB} MB. Use: workings tasks from-trace {run.trace_id}"
        )
    (files, notes), stem = task_from_trace(run, store), f"task-{run.trace_id[:12]}"
    files[TASK_FILE] = "".join(f"# {note}\n" for note in notes) + str(files[TASK_FILE])
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, file in files.items():
            archive.writestr(f"{stem}/{name}", content_of(file))
    return download(lambda: io.BytesIO(content.getvalue()), f"{stem}.zip")


@router.get("/traces/{trace}/spans/{span}/json")
def get_span(store: CallersStore, trace: str, span: str) -> Response:
    text = json_text(span_of(load_trace(store, trace), span))
    return download(lambda: io.BytesIO(text.encode()), f"span-{span}.json", "application/json")


def span_of(trace: Trace, span_id: str) -> Span:
    if found := next((span for span in trace.spans if span.span_id == span_id), None):
        return found
    raise NotFoundError(f"This trace has no span {span_id!r:.80}.")


def _with_content(store: Store, trace: str) -> RecordedRun:
    run = load_run(store, trace)
    if not run.has_content:
        raise InputError("Nothing was recorded of this run to export: the setting store_content was off.")
    return run


def _zipped_notebook(run: RecordedRun, stem: str) -> IO[bytes]:
    content, folder = tempfile.TemporaryFile(), f"{stem}_files"  # noqa: SIM115  (the download closes it)
    taken: set[str] = set()

    def save(name: str, open_content: Callable[[], IO[bytes]]) -> str:
        # Names come from untrusted code. The notebook gives each file its own name back.
        head, _, rest = name.partition("/")
        plain = re.sub(r"[^\w.-]+", "_", rest or head)[-_NAME_CHARACTERS:].strip(".") or "file"
        marks = itertools.chain([""], map("{}-".format, itertools.count(2)))
        paths = (f"{'inputs/' if rest else ''}{mark}{plain}" for mark in marks)
        path = next(path for path in paths if path.casefold() not in taken)
        taken.add(path.casefold())
        with open_content() as source, archive.open(f"{folder}/{path}", "w", force_zip64=True) as member:
            shutil.copyfileobj(source, member)
        return path

    try:
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            notebook, _ = notebook_of(run, folder, save)
            text = json.dumps(notebook, indent=1, ensure_ascii=False)
            archive.writestr(f"{stem}.ipynb", text.encode(errors="replace"))
    except BaseException:
        content.close()
        raise
    content.seek(0)
    return content
