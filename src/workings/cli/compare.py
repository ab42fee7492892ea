"""`workings compare`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from workings.cli.output import JsonFlag, console, one_line, print_json
from workings.errors import InputError
from workings.render.data import comparison_data, objections_to

if TYPE_CHECKING:
    from workings.evals.changes import Comparison

_SIDE = "An evaluation (an id, its start, last, or a file from eval --json), tag:TAG or revision:REVISION."
_FLIPS_SHOWN = 20


def compare(
    a: Annotated[str, typer.Argument(help=f"The baseline. {_SIDE}")],
    b: Annotated[str, typer.Argument(help="What is judged against it, named in the same way.")],
    margin: Annotated[
        float,
        typer.Option(help="The loss that still counts as no worse: 0.05 is 5 points, or 5% of an amount."),
    ] = 0.05,
    gate: Annotated[
        list[str] | None,
        typer.Option(metavar="MEASURE", help="Also fail if this is worse, such as cost. Repeat it for more."),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Also fail on a loss that may be chance, or a missing task.")
    ] = False,
    html: Annotated[Path | None, typer.Option(help="Write the comparison to this HTML file.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Compare two evaluations by task, or two sets of traces. The exit status is 1 if B is worse."""
    from workings.cli.evaluation_view import write_report
    from workings.render.comparison_report import comparison_page

    if not 0 <= margin < 1:
        raise InputError(f"--margin is a share from 0 to below 1, such as 0.05 for 5 points, not {margin:g}.")
    comparison, gates = _compared(a, b, margin, gate or ())
    objections = list(objections_to(comparison, gates, strict))
    if as_json:
        print_json(comparison_data(comparison, objections))
    else:
        _print(comparison)
    if html is not None:
        write_report(html, [comparison_page(comparison)])
    for objection in objections:
        print(f"Failed: {objection}.", file=sys.stderr)
    raise typer.Exit(int(bool(objections)))


def _compared(a: str, b: str, margin: float, asked: Sequence[str]) -> tuple["Comparison", list[str]]:
    """The comparison, and the measures that can fail it."""
    from workings.evals import comparison, trace_comparison
    from workings.evals.baselines import load_results
    from workings.store import open_store

    of_traces = trace_comparison.is_selector(a)
    if of_traces != trace_comparison.is_selector(b):
        raise InputError(
            "Compare two evaluations, or two sets of traces (tag: or revision:), not one of each."
        )
    names = trace_comparison.MEASURES if of_traces else comparison.MEASURES
    for name in asked:
        if name not in names:
            raise InputError(f"There is no measure {name!r:.80}. Choose from: {', '.join(names)}.")
    store = open_store()
    if of_traces:
        found = trace_comparison.compare_traces(store, a, b, margin)
    else:
        found = comparison.compare_evaluations(load_results(store, a), load_results(store, b), margin)
    for name in asked:
        if name not in found.measures:
            raise InputError(f"Cannot gate on {name}: it was not recorded on both sides.")
    return found, list(dict.fromkeys([names[0], *asked]))


def _print(comparison: "Comparison") -> None:
    from workings.cli.evaluation_view import print_table
    from workings.render.comparison_report import change_views, conclusion, passes, side_label
    from workings.render.evaluation_words import differences, lead

    out = console()
    for name, side in (("A", comparison.a), ("B", comparison.b)):
        print(f"{name}: {one_line(side_label(side))}")
    for name, values in differences(comparison.a, comparison.b) if comparison.paired else ():
        print(one_line(f"{name} differs. {values}"))
    for warning in comparison.warnings:
        out.print(one_line(warning), style="yellow", soft_wrap=True)
    print()
    for flip in comparison.flipped[:_FLIPS_SHOWN]:
        print(f"{flip['direction']}: {one_line(flip['task'])}")
        for key in "ab":
            print(f"    {key.upper()} {passes(flip[key])}  {one_line(lead(flip[key]['trace_id']))}")
    if (more := len(comparison.flipped) - _FLIPS_SHOWN) > 0:
        print(f"and {more:,} more, which --json lists")
    if comparison.flipped:
        print()
    head = (
        "Measure",
        "A",
        "B",
        "Change",
        "95% interval",
        "Tasks" if comparison.paired else "Runs",
        "Verdict",
        "In general",
    )
    rows = [
        (v.name, v.a, v.b, v.change, v.interval, v.count, v.verdict, v.in_general)
        for v in change_views(comparison)
    ]
    print_table([head, *rows], right=(1, 2, 3, 5))
    print()
    out.print(one_line(conclusion(comparison)), style="bold", soft_wrap=True)
