"""`workings eval`."""

import contextlib
import importlib.util
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from workings.cli.options import BudgetFlags, JailFlags, OwnerFlag, grouped
from workings.cli.output import JsonFlag, one_line, print_json
from workings.errors import ConfigError

if TYPE_CHECKING:
    from workings.evals.summary import Evaluation


@dataclass(frozen=True)
class SubjectFlags:
    model: Annotated[
        str | None, typer.Option(help="As for ask. Also the scripted models reference and null.")
    ] = None
    agent: Annotated[
        str | None, typer.Option(help="Your own agent: FILE.py:FUNCTION, MODULE:FUNCTION or a Responses URL.")
    ] = None
    instructions: Annotated[str | None, typer.Option(help="Standing instructions for the model.")] = None
    no_code: Annotated[bool, typer.Option("--no-code", help="Take the sandbox away.")] = False
    audit_feedback: Annotated[
        bool, typer.Option(help="Send an answer with unbacked figures back to the model once.")
    ] = True
    tool_mode: Annotated[
        str | None, typer.Option(help="code (the default): programs call the tools. direct: one call a turn.")
    ] = None


@dataclass(frozen=True)
class RunFlags:
    trials: Annotated[int, typer.Option(help="How often each task is tried.")] = 1
    seed: Annotated[int, typer.Option(help="Of the generated data.")] = 0
    concurrency: Annotated[
        int | None,
        typer.Option(
            help="Trials at once. Default: 8, or 4 a CPU of a cluster; 1 a machine with a local model."
        ),
    ] = None
    rate: Annotated[float | None, typer.Option(help="Requests to the model a minute, at most.")] = None
    cost_cap: Annotated[float | None, typer.Option(help="US dollars for the whole evaluation.")] = None
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the trials on this Ray cluster's workers.")
    ] = None


@grouped
def evaluate(
    suite: Annotated[
        str,
        typer.Argument(
            metavar="SUITE", help="core, smoke, tools, or a YAML, Python, CSV or JSON Lines file."
        ),
    ],
    task: Annotated[
        list[str] | None, typer.Option(help="Only this id, pattern or category. Repeat it for more.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the first so many tasks.")] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE=NAME", help="A data set's column, as in question=problem."),
    ] = None,
    resume: Annotated[
        str | None, typer.Option(metavar="ID", help="Go on with this evaluation, and try its errors again.")
    ] = None,
    restart: Annotated[bool, typer.Option("--restart", help="Do not go on with an unfinished one.")] = False,
    tag: Annotated[list[str] | None, typer.Option(help="A tag for the traces. Repeat it for more.")] = None,
    fail_under: Annotated[
        float | None, typer.Option(min=0, max=1, help="Exit with 1 if pass@1 is below this share.")
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Write the report as one HTML file.")] = None,
    junit: Annotated[Path | None, typer.Option(help="Write the results as JUnit XML.")] = None,
    local_only: Annotated[bool, typer.Option("--local-only", help="Refuse hosted models.")] = False,
    owner: OwnerFlag = None,
    as_json: JsonFlag = False,
    *,
    subject: SubjectFlags,
    run: RunFlags,
    budget: BudgetFlags,
    sandbox: JailFlags,
) -> None:
    """Run an agent on a suite of tasks, and score it."""
    from workings.cli.evaluation_progress import TrialsBar
    from workings.cli.evaluation_view import print_evaluation, write_reports
    from workings.cli.saving import check_writable
    from workings.evals import evaluating
    from workings.settings import load_settings
    from workings.store import open_store

    if resume and restart:
        raise ConfigError("Pass --resume or --restart, not both.")
    for report in filter(None, (html, junit)):
        if report.is_dir():
            raise ConfigError(f"{report} is a folder. Name a file for the report.")
        check_writable(report.parent)
    settings = load_settings(local_only=local_only or None, owner=owner)
    if (
        suite in ("core", "smoke")
        and not (sandbox.python or settings.python)
        and not importlib.util.find_spec("pandas")
    ):
        print(
            f"Many tasks of {suite} fail without the 'data' extra: pip install 'workings[data]'",
            file=sys.stderr,
        )
    # The user's tasks and agent may print.
    with TrialsBar() as bar, contextlib.redirect_stdout(sys.stderr):
        evaluation = evaluating.evaluate(
            suite,
            **vars(subject) | {"agent": _agent(subject.agent)},
            **vars(run),
            only=task or (),
            columns=_columns(column or []),
            budget=budget.budget(),
            limits=sandbox.limits(),
            resume=resume or not restart,
            tags=tag,
            _store=open_store(settings),
            _sandbox=sandbox.options(),
            _first=limit,
            _on_progress=bar.show,
            _on_stop=bar.stopped,
        )
    if as_json:
        print_json(evaluation.to_json())
    else:
        print_evaluation(evaluation)
    write_reports(evaluation, html=html, junit=junit)
    raise typer.Exit(_exit_status(evaluation, fail_under))


def _exit_status(evaluation: "Evaluation", fail_under: float | None) -> int:
    if not evaluation.complete or evaluation.pass_at_1 is None:
        return 2
    if evaluation.errors:
        again = f"--resume {one_line(evaluation.id[:12])}"
        print(f"To try the errors again, add {again} to the same command.", file=sys.stderr)
        if fail_under is not None:  # the rate says nothing of them
            return 2
    return int(fail_under is not None and evaluation.pass_at_1 < fail_under)


def _columns(pairs: list[str]) -> dict[str, str] | None:
    for pair in pairs:
        if "=" not in pair:
            raise ConfigError(f"--column takes ROLE=NAME, such as question=problem, not {pair!r}.")
    return dict(pair.split("=", 1) for pair in pairs) or None


def _agent(reference: str | None) -> Any:
    from workings.user_code import import_name

    if reference is None or reference.startswith(("http://", "https://")):
        return reference
    return import_name(reference, Path.cwd())
