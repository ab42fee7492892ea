"""`workings traces` and `workings show`."""

import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from workings.cli.output import JsonFlag, print_json, safe
from workings.cli.spreadsheet import CsvFlag, check_one_format, print_csv
from workings.records.run import STATUSES
from workings.render.data import listed_trace, trace_data
from workings.trace.filters import checked_status, moment_of

if TYPE_CHECKING:
    from workings.store.traces import TraceSummary


def traces(
    status: Annotated[str | None, typer.Option(help=f"Only these runs: {', '.join(STATUSES)}.")] = None,
    model: Annotated[str | None, typer.Option(help="Only runs of this model, as it is listed.")] = None,
    tag: Annotated[
        list[str] | None, typer.Option(help="Only runs with this tag. Repeat it for more.")
    ] = None,
    session: Annotated[str | None, typer.Option(help="Only runs of this session or conversation.")] = None,
    revision: Annotated[str | None, typer.Option(help="Only runs of this version of the agent.")] = None,
    flagged: Annotated[bool, typer.Option("--flagged", help="Only runs with a flagged claim.")] = False,
    since: Annotated[
        str | None, typer.Option(help="Started at this time or later: 2h, 7d, 2025-03-01.")
    ] = None,
    until: Annotated[str | None, typer.Option(help="Started before this time.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many to list.")] = 20,
    after: Annotated[str | None, typer.Option(help="Go on from this trace, the last of a page.")] = None,
    as_json: JsonFlag = False,
    as_csv: CsvFlag = False,
) -> None:
    """List recorded runs, newest first."""
    from workings.store import open_store

    check_one_format(as_json, as_csv)
    found = open_store().traces.list(
        status=checked_status(status),
        model=model,
        tags=tag or (),
        conversation_id=session,
        revision=revision,
        flagged=flagged,
        since=moment_of(since, "--since"),
        until=moment_of(until, "--until"),
        after=after,
        limit=limit + 1,
    )
    page = found[:limit]
    if as_json:
        for summary in page:
            print_json(listed_trace(summary))
    elif as_csv:
        _print_csv(page)
    elif page:
        from workings.cli.trace_view import print_list

        print_list(page)
    elif any((status, model, tag, session, revision, flagged, since, until, after)):
        print("No trace matches.", file=sys.stderr)
    else:
        print("There are no traces yet. `workings ask` records one.", file=sys.stderr)
    if len(found) > limit:
        print(f"There are more: add --after {safe(page[-1].id)}", file=sys.stderr)


def show(
    trace_id: Annotated[str, typer.Argument(metavar="TRACE", help="An id, its start, or last.")] = "last",
    full: Annotated[bool, typer.Option("--full", help="Shorten nothing, and list every span.")] = False,
    out: Annotated[Path | None, typer.Option(help="Save the run's artifacts in this folder.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show one run: the request, each step, the answer and what backs it."""
    from workings.cli.saving import save_files
    from workings.store import open_store
    from workings.trace.runs import run_of
    from workings.trace.storage import load_trace

    trace = load_trace(open_store(), trace_id)
    if as_json:
        print_json(trace_data(trace))
    else:
        from workings.cli.trace_view import RunPrinter
        from workings.render.run_view import RunView

        RunPrinter(RunView(run_of(trace)), full=full).print()
    if out is not None:
        latest = run_of(trace).artifacts
        for path in save_files([(name, file.open) for name, file in latest.items() if file.is_stored], out):
            print(f"Saved {safe(path)}", file=sys.stderr)
        for name in (name for name, file in latest.items() if not file.is_stored):
            print(f"The content of {safe(name)} was not stored.", file=sys.stderr)
        if not latest:
            print("This run made no artifacts.", file=sys.stderr)


def _print_csv(page: Sequence["TraceSummary"]) -> None:
    from workings.store.traces import TraceSummary

    columns = [*(field.name for field in fields(TraceSummary)), "seconds"]
    rows = [listed_trace(run) | {"tags": ", ".join(run.tags)} for run in page]
    print_csv(columns, ([row[name] for name in columns] for row in rows))
