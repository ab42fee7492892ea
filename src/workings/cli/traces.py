"""`workings traces` and `workings show`."""

import re
import sys
from collections.abc import Sequence
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from workings.cli.output import JsonFlag, print_json, safe
from workings.cli.spreadsheet import CsvFlag, check_one_format, print_csv
from workings.errors import InputError

if TYPE_CHECKING:
    from workings.store import Store
    from workings.store.traces import TraceSummary
    from workings.trace.records import Trace

_AGE = re.compile(r"(\d+(?:\.\d+)?) ?([smhdw])")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_LATEST_SECOND = (1 << 63) // 10**9 - 1  # the store keeps nanoseconds in 64 bits
_STATUSES = (
    "answered",
    "needs_input",
    "out_of_budget",
    "cancelled",
    "failed",
    "running",
    "died",
    "ok",
    "error",
)


def traces(
    status: Annotated[str | None, typer.Option(help=f"Only these runs: {', '.join(_STATUSES)}.")] = None,
    model: Annotated[str | None, typer.Option(help="Only runs of this model, as it is listed.")] = None,
    tag: Annotated[
        list[str] | None, typer.Option(help="Only runs with this tag. Repeat it for more.")
    ] = None,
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
    if status is not None and status not in _STATUSES:
        raise InputError(f"There is no status {status!r}. Choose from {', '.join(_STATUSES)}.")
    found = open_store().traces.list(
        status=status,
        model=model,
        tags=tag or (),
        flagged=flagged,
        since=moment_of(since, "--since"),
        until=moment_of(until, "--until"),
        after=after,
        limit=limit + 1,
    )
    page = found[:limit]
    if as_json:
        for summary in page:
            print_json(_listed(summary))
    elif as_csv:
        _print_csv(page)
    elif page:
        from workings.cli.trace_view import print_list

        print_list(page)
    elif any((status, model, tag, flagged, since, until, after)):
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
    from workings.trace.storage import load_trace
    from workings.trace.transcript import steps_of

    store = open_store()
    trace = load_trace(store, trace_id)
    if as_json:
        print_json(_as_data(trace, store))
    else:
        from workings.cli.trace_view import TraceView

        TraceView(trace, full=full).print()
    if out is not None:
        latest = {file.name: file for step in steps_of(trace, store) for file in step.artifacts or ()}
        for path in save_files([(name, file.open) for name, file in latest.items() if file.open], out):
            print(f"Saved {safe(path)}", file=sys.stderr)
        for name in (name for name, file in latest.items() if not file.open):
            print(f"The content of {safe(name)} was not stored.", file=sys.stderr)
        if not latest:
            print("This run made no artifacts.", file=sys.stderr)


def _listed(run: "TraceSummary") -> dict[str, Any]:
    unknown = {} if run.has_usage else {"input_tokens": None, "output_tokens": None}
    return vars(run) | _times(run.start, run.end) | {"seconds": run.seconds} | unknown


def _print_csv(page: Sequence["TraceSummary"]) -> None:
    from workings.store.traces import TraceSummary

    columns = [*(field.name for field in fields(TraceSummary)), "seconds"]
    rows = [_listed(run) | {"tags": ", ".join(run.tags)} for run in page]
    print_csv(columns, ([row[name] for name in columns] for row in rows))


def _as_data(trace: "Trace", store: "Store") -> dict[str, Any]:
    """The transcript format, with the rest of the trace under further keys."""
    from workings.trace import keys
    from workings.trace.transcript import transcript_of

    spans = [
        vars(span)
        | _times(span.start, span.end)
        | {"seconds": span.seconds}
        | {"events": [vars(event) | {"time": _iso(event.time)} for event in span.events]}
        for span in trace.spans
    ]
    usage = vars(trace.totals)
    if keys.SOURCE_FORMAT in trace.root.attributes and not trace.has_usage:
        usage = {name: value if name in ("steps", "model_calls") else None for name, value in usage.items()}
    rest = {"status": trace.status, "claims": trace.claims, "usage": usage, "spans": spans}
    return vars(transcript_of(trace, store)) | rest


def _times(start: int, end: int | None) -> dict[str, Any]:
    # Text, because many JSON readers would round a count of nanoseconds.
    if end is None:
        return {"start": _iso(start), "end": None, "seconds": None}
    return {"start": _iso(start), "end": _iso(end), "seconds": (end - start) / 1e9}


def _iso(nanoseconds: int) -> str:
    return datetime.fromtimestamp(nanoseconds / 1e9, UTC).isoformat(timespec="microseconds")


def moment_of(text: str | None, flag: str) -> int | None:
    """Nanoseconds since 1970 for an age or an ISO time, which is local unless it names its zone."""
    if text is None:
        return None
    try:
        if age := _AGE.fullmatch(text.strip()):
            moment = datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: float(age[1])})
        else:
            moment = datetime.fromisoformat(text.strip())
        return round(min(max(moment.timestamp(), 0), _LATEST_SECOND) * 1e6) * 1000
    except (ValueError, OverflowError, OSError):
        raise InputError(
            f"{flag} must be an age (30m, 2h, 7d) or a time (2025-03-01, 2025-03-01T14:00), not {text!r}."
        ) from None
