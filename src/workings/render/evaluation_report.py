"""An evaluation as one HTML file."""

import base64
import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from workings.errors import NotFoundError
from workings.evals.records import Trial
from workings.evals.summary import Evaluation
from workings.records import Artifact, Step
from workings.render import evaluation_words as words
from workings.render.evaluation_plots import k_plot, success_plot
from workings.render.pages import render_page
from workings.render.pictures import picture_type
from workings.render.run_view import FileView, StepView
from workings.store import Store
from workings.text import cut
from workings.trace.runs import load_run

GRID_TASKS, GRID_TRIALS = 300, 50
SECTIONS, EMBEDDED = 500, 60
_STEPS = 12
_REASONS = 10
_CHARACTERS = 3000
_PICTURE_BYTES = 3 << 20

FileViews = Callable[[str, tuple[Artifact, ...]], Iterable[FileView]]
"""How a step's files are shown, given its trace's id."""


@dataclass(frozen=True)
class Excerpt:
    question: str
    answer: str
    steps: list[StepView]
    steps_left_out: int


@dataclass
class Section:
    """A trial that failed or broke."""

    id: str
    trial: Trial
    excerpt: Excerpt | None = None
    deleted: bool = False


def evaluation_page(evaluation: Evaluation) -> str:
    return render_page("evaluation.html", served=False, **evaluation_values(evaluation, _EmbeddedPictures()))


def evaluation_values(evaluation: Evaluation, files: FileViews) -> dict[str, Any]:
    """What `evaluation_body.html` needs, in the report and on the server's page."""
    report = evaluation.to_json()
    rows = report["by_task"]
    grid: dict[str, dict[int, tuple[str, Trial]]] = {task: {} for task in _grid_tasks(rows)}
    firsts: list[Section] = []
    repeats: list[Section] = []
    last_task, skipped = None, Counter[str]()
    for index, trial in enumerate(evaluation.results()):
        anchor = f"trial-{index}"
        if trial.status in ("failed", "error"):
            kept, last_task = repeats if trial.task == last_task else firsts, trial.task
            if len(kept) < SECTIONS:
                kept.append(Section(anchor, trial))
        if trial.status == "skipped":
            skipped[trial.reason[:200]] += 1
        if trial.task in grid and trial.number <= GRID_TRIALS:
            grid[trial.task][trial.number] = (anchor, trial)
    # Every task gets its first failure in before any gets a second.
    sections = (firsts + repeats)[:SECTIONS]
    shown = [trial for row in grid.values() for _, trial in row.values()] + [each.trial for each in sections]
    gone = evaluation.store.traces.missing({trial.trace_id for trial in shown if trial.trace_id})
    for section in sections:
        section.deleted = section.trial.trace_id in gone
    excerpts = _Excerpts(evaluation.store, files)
    for section in [each for each in sections if each.trial.trace_id][:EMBEDDED]:
        try:
            section.excerpt = excerpts.of(section)
        except NotFoundError:
            section.deleted = True
    plots = [
        k_plot(report),
        success_plot(rows, "seconds", "latency"),
        success_plot(rows, "cost", "cost") or success_plot(rows, "tokens", "tokens"),
    ]
    return {
        "words": words,
        "report": report,
        "plots": [plot for plot in plots if plot],
        "rows": [row for row in rows if row["task"] in grid],
        "grid": {task: {n: _cell(*each, gone) for n, each in row.items()} for task, row in grid.items()},
        "skipped": skipped.most_common(_REASONS),
        "columns": min(report["plan"]["repeats"], GRID_TRIALS),
        "sections": sorted(sections, key=lambda section: (section.trial.task, section.trial.number)),
        "anchors": {section.id for section in sections},
        "embedded": EMBEDDED,
        "configuration": json.dumps(report["plan"]["configuration"], indent=2, ensure_ascii=False),
    }


def _grid_tasks(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    troubled_first = sorted(rows, key=lambda row: not (row["failed"] or row["errors"]))
    return [row["task"] for row in troubled_first[:GRID_TASKS]]


def _cell(anchor: str, trial: Trial, gone: Collection[str]) -> tuple[str, str, str, str | None]:
    trace_id = None if trial.trace_id in gone else trial.trace_id
    lead = "its trace has been deleted" if trial.trace_id in gone else words.lead(trace_id)
    about = trial.reason[:200] if trial.status == "skipped" else lead
    return trial.status, anchor, f"Trial {trial.number}, {trial.status}: {about}", trace_id


class _Excerpts:
    def __init__(self, store: Store, files: FileViews) -> None:
        self._store, self._files = store, files

    def of(self, section: Section) -> Excerpt:
        run = load_run(self._store, section.trial.trace_id or "")
        steps = [self._step(section, step) for step in run.steps[-_STEPS:]]
        return Excerpt(
            cut(run.question, _CHARACTERS), cut(run.answer, _CHARACTERS), steps, len(run.steps) - len(steps)
        )

    def _step(self, section: Section, step: Step) -> StepView:
        clipped = replace(
            step, code=cut(step.code, _CHARACTERS), output=step.output and cut(step.output, _CHARACTERS)
        )
        files = self._files(section.trial.trace_id or "", tuple(step.artifacts or ())[:_STEPS])
        return StepView(clipped, f"{section.id}-step-{step.number}", list(files))


class _EmbeddedPictures:
    """Embeds pictures until the report has no more room."""

    def __init__(self) -> None:
        self._room = _PICTURE_BYTES

    def __call__(self, trace_id: str, files: Iterable[Artifact]) -> Iterator[FileView]:
        for file in files:
            picture = picture_type(file) if file.size <= self._room else None
            self._room -= file.size if picture else 0
            content = base64.b64encode(file.read()).decode() if picture else None
            yield FileView(file.name, file.size, content, picture)
