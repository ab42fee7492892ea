"""`workings import`."""

import sys
from collections import Counter
from typing import Annotated

import typer

from workings.cli.output import JsonFlag, one_line, print_json
from workings.cli.sources import Sources
from workings.text import counted

_TOKENS = ("input_tokens", "output_tokens")


def import_runs(
    files: Annotated[list[str], typer.Argument(metavar="FILE", help="Files, folders, or -.")],
    tag: Annotated[
        list[str] | None, typer.Option(help="A tag for each new trace. Repeat it for more.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Store and audit runs that were recorded elsewhere, in any format that is recognised."""
    from workings.store import open_store
    from workings.trace.importing import Importer
    from workings.trace.runs import as_recorded

    store, sources = open_store(), Sources(files)
    importer = Importer(store, tag or ())
    tally: Counter[str] = Counter()
    for trace in sources:
        result = importer.add(trace)
        stored = store.traces.summary(result.trace_id)
        tally.update(
            added=result.added,
            known=not result.added,
            tagged=result.tagged,
            flagged=result.added and bool(stored.flagged),
        )
        if as_json:
            run = as_recorded(trace)
            tokens = {name: getattr(run.usage, name) if run.has_usage else None for name in _TOKENS}
            named = {"id": run.id, "trace_id": result.trace_id, "added": result.added, "format": run.format}
            print_json(named | {"steps": len(run.steps)} | tokens | {"flagged": stored.flagged})
    if runs := tally["added"] + tally["known"]:
        text = f"Imported {counted(tally['added'], 'run')}."
        if tally["known"]:
            text += f" {tally['known']:,} {'was' if tally['known'] == 1 else 'were'} there already."
        if tally["tagged"]:
            text += f" {tally['tagged']:,} of those got a new tag."
        if runs == 1:
            text += f" See it with: workings show {one_line(result.trace_id[:12])}"
        elif tally["flagged"]:
            text += f" For the {tally['flagged']:,} with a flagged claim: workings traces --flagged"
        print(text, file=sys.stderr if as_json else sys.stdout)
    if sources.problems:
        raise typer.Exit(2)
