"""`workings tasks`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from workings.cli.output import JsonFlag, one_line, print_json
from workings.cli.sources import Sources
from workings.errors import InputError
from workings.text import counted

if TYPE_CHECKING:
    from workings.evals.loading.writing import Converted
    from workings.evals.suite import Suite

app = typer.Typer(help="List, export and import tasks, or make one from a trace.", no_args_is_help=True)

SuiteArgument = Annotated[
    str, typer.Argument(metavar="SUITE", help="core, smoke, tools, a file or a folder.")
]
Out = Annotated[Path, typer.Option(metavar="FOLDER", help="A new or empty folder.")]
Seed = Annotated[int, typer.Option(help="The seed of generated tasks.")]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ROLE=NAME", help="A data set's column, such as question=problem. Repeat it for more."
    ),
]


class Format(StrEnum):
    harbor = "harbor"
    yaml = "yaml"


@app.command("list")
def list_tasks(
    suite: SuiteArgument, seed: Seed = 0, column: Columns = None, as_json: JsonFlag = False
) -> None:
    """Check a suite and list its tasks."""
    from workings.evals.task import case_of, trial_seed

    tasks = _load(suite, column).tasks
    ids, categories = (max(len(one_line(getattr(task, key))) for task in tasks) for key in ("id", "category"))
    for task in tasks:
        case = case_of(task, trial_seed(seed, task, 1))
        if as_json:
            about = {"id": task.id, "category": task.category, "question": case.question}
            parts = {"files": list(case.files), "checks": [check.name for check in case.checks]}
            print_json(about | parts | {"generated": task.generate is not None})
        else:
            names = f"{one_line(task.id):{ids}}  {one_line(task.category):{categories}}"
            print(f"{names}  {one_line(case.question, 70)}")
    if not as_json:
        print(f"{counted(len(tasks), 'task')}.")


@app.command()
def export(
    suite: SuiteArgument,
    out: Out,
    seed: Seed = 0,
    form: Annotated[Format, typer.Option("--format", help="What to write.")] = Format.harbor,
    column: Columns = None,
) -> None:
    """Write a suite out, with a folder for each task."""
    from workings.evals.harbor.exporting import IMAGE, IMAGE_FOLDER, export_harbor
    from workings.evals.loading.exporting import export_tasks

    write = export_harbor if form is Format.harbor else export_tasks
    _report(write(_load(suite, column).tasks, out, seed), out)
    if form is Format.harbor:
        print(f"Build their base image once: docker build -t {IMAGE} {one_line(out / IMAGE_FOLDER)}")


@app.command("import")
def import_tasks(
    folder: Annotated[
        Path, typer.Argument(metavar="HARBOR_FOLDER", help="A Harbor task, or a folder of them.")
    ],
    out: Out,
) -> None:
    """Turn the Harbor tasks that need no image build into YAML."""
    from workings.evals.harbor.importing import read_harbor
    from workings.evals.loading.exporting import export_tasks

    found = read_harbor(folder)
    written = export_tasks(found.tasks, out)
    written.left_out |= found.left_out
    _report(written, out)


@app.command("from-trace")
def from_trace(
    trace: Annotated[
        str, typer.Argument(metavar="TRACE", help="A trace's id, last, or a file with one run.")
    ],
    out: Out,
    expect: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VALUE", help="A number or text that the right answer gives. Repeat it for more."
        ),
    ] = None,
) -> None:
    """Make a task from a run's question and files, which passes only an answer that is backed."""
    from itertools import islice

    from workings.evals.from_trace import task_from_trace
    from workings.evals.loading.writing import TASK_FILE, new_folder, write_files
    from workings.store import open_store
    from workings.trace.runs import run_of

    runs = list(islice(sources := Sources([trace]), 2))
    if sources.problems:
        raise typer.Exit(2)
    if len(runs) != 1:
        raise InputError(f"{trace} must hold exactly one run. Import it, and name one of its traces.")
    files, notes = task_from_trace(run_of(runs[0]), open_store(), expect or ())
    with new_folder(out):
        write_files(out, files)
    for note in notes:
        print(note, file=sys.stderr)
    print(f"Wrote {one_line(out / TASK_FILE)}.")
    print(f"Run it with: workings eval {one_line(out)}{' --agent FILE.py:FUNCTION' * runs[0].is_imported}")


def _load(suite: str, pairs: list[str] | None) -> "Suite":
    from workings.evals.sources import load_suite

    for pair in pairs or ():
        if "=" not in pair:
            raise InputError(f"--column takes ROLE=NAME, such as question=problem, not {pair!r:.80}.")
    return load_suite(suite, dict(pair.partition("=")[::2] for pair in pairs or ()))


def _report(result: "Converted", out: Path) -> None:
    for task, reason in result.left_out.items():
        print(f"Left out {one_line(task)}: {one_line(reason, 300)}.")
    if not result.tasks:
        raise InputError("Every task was left out, so nothing was written.")
    print(f"Wrote {counted(len(result.tasks), 'task')} to {one_line(out)}.")
