"""`workings evaluations`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from workings.cli.output import JsonFlag, print_json
from workings.errors import InputError


def evaluations(
    reference: Annotated[
        str | None, typer.Argument(metavar="EVALUATION", help="An id, its start, or last.")
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Write its report to this HTML file.")] = None,
    junit: Annotated[Path | None, typer.Option(help="Write its trials to this JUnit XML file.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many to list.")] = 20,
    as_json: JsonFlag = False,
) -> None:
    """List stored evaluations, newest first, or report one again."""
    from workings.cli.evaluation_view import print_evaluation, write_reports
    from workings.evals.summary import summarise
    from workings.store import open_store

    if reference is None:
        if html or junit:
            raise InputError("Name the evaluation to report: its id, or last.")
        _list(limit, as_json)
        return
    evaluation = summarise(open_store(), reference)
    if as_json:
        print_json(evaluation.to_json())
    else:
        print_evaluation(evaluation)
    write_reports(evaluation, html=html, junit=junit)


def _list(limit: int, as_json: bool) -> None:
    from workings.cli.evaluation_view import print_table
    from workings.evals.stored import list_plans
    from workings.evals.summary import overview, summarise
    from workings.render import evaluation_words as words
    from workings.render.data import listed_evaluation
    from workings.store import open_store

    store = open_store()
    plans = list_plans(store, limit + 1)
    rows = [("Evaluation", "Started (UTC)", "Suite", "Agent", "pass@1", "Errors", "Trials")]
    for plan in plans[:limit]:
        report = overview(summarise(store, plan.id))
        if as_json:
            print_json(listed_evaluation(report))
        planned = "" if report["complete"] else f" of {report['tasks'] * plan.repeats:,}, unfinished"
        names = (plan.id[:12], report["plan"]["started"][:16].replace("T", " "), plan.suite)
        figures = (
            words.percent(report["pass_at_1"]),
            f"{report['errors']:,}",
            f"{report['trials']:,}{planned}",
        )
        rows.append((*names, words.agent_label(report), *figures))
    if not plans:
        print("There are no evaluations yet. `workings eval` runs one.", file=sys.stderr)
    elif not as_json:
        print_table(rows, right=(4, 5))
    if len(plans) > limit:
        print("There are more: raise --limit.", file=sys.stderr)
