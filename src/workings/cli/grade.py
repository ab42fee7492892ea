"""`workings grade`."""

import contextlib
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from workings.cli.output import JsonFlag, counted, one_line, print_json
from workings.cli.sources import Sources
from workings.errors import InputError, NotFoundError

if TYPE_CHECKING:
    from workings.trace.recorded import Recorded

_PAGE = 500
_PROGRESS_SECONDS = 2.0


def grade(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="RUN", help="Trace ids, last, files, folders or -.")
    ] = None,
    rubric: Annotated[Path | None, typer.Option(help="A YAML rubric. Default: the built-in one.")] = None,
    model: Annotated[str | None, typer.Option(help="The judge's model. Without it, none is used.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Grade every stored run of an agent.")] = False,
    tag: Annotated[
        list[str] | None, typer.Option(help="Grade the stored traces with this tag. Repeat it for more.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Grade recorded runs against a rubric."""
    import asyncio

    from workings.cli.grade_view import Tally, print_grade
    from workings.grading.rubrics.engine import grade_run
    from workings.grading.rubrics.rubric import load_rubric
    from workings.render.data import grade_data

    if bool(runs) == bool(everything or tag):
        raise InputError("Name the runs to grade (a trace id, last, or a file), or else pass --all or --tag.")
    with contextlib.redirect_stdout(sys.stderr):  # a user's grader may print
        rules = load_rubric(rubric, model)
    if rules.judge and rules.judge.notice:
        print(one_line(rules.judge.notice), file=sys.stderr)

    sources, tally = Sources(runs or ()), Tally()
    is_one_run = len(runs or ()) == 1
    with asyncio.Runner() as runner:
        for recorded in sources if runs else _stored(tag or ()):
            try:
                with contextlib.redirect_stdout(sys.stderr):
                    result = runner.run(grade_run(recorded, rules))
            except NotFoundError as error:
                sources.report(str(error))
                continue
            if as_json:
                print_json(grade_data(recorded, result))
            else:
                print_grade(recorded, result, every_rule=is_one_run and not tally.runs)
            tally.add(result, stored=recorded.store is not None)
    if tally.runs:
        print(tally.summary(rules), file=sys.stderr)
    elif not sources.problems:
        sources.report("There are no runs to grade.")
    raise typer.Exit(2 if sources.problems or tally.errors else int(tally.verdicts["pass"] < tally.runs))


def _stored(tags: Sequence[str]) -> Iterator["Recorded"]:
    from workings.store import open_store
    from workings.trace.recorded import from_store

    store = open_store()
    ids: list[str] = []
    last = None
    while page := store.traces.list(tags=tags, after=last, limit=_PAGE):
        ids += [summary.id for summary in page if summary.kind != "sandbox"]  # a script's or a replay's
        last = page[-1].id
    shown = time.monotonic()
    for done, trace_id in enumerate(ids, 1):
        with contextlib.suppress(NotFoundError):  # deleted meanwhile
            yield from_store(store, trace_id)
        if time.monotonic() - shown >= _PROGRESS_SECONDS:
            print(f"Graded {done:,} of {counted(len(ids), 'trace')}", file=sys.stderr)
            shown = time.monotonic()
