"""`workings watch` and `workings webhooks`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer

from workings.cli.options import OwnerFlag
from workings.cli.output import JsonFlag, one_line, print_json, safe
from workings.errors import InputError
from workings.settings import load_settings
from workings.text import counted

webhooks = typer.Typer(help="Add, list and remove the places that alerts may go to.", no_args_is_help=True)


def watch(
    plan: Annotated[
        Path | None, typer.Argument(help="A rubric, with a judge and alerts if you wish.")
    ] = None,
    off: Annotated[bool, typer.Option("--off", help="Stop grading and alerts.")] = False,
    owner: OwnerFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Have the server grade each run as it arrives. With no file, show how that stands."""
    from workings.models.resolve import parse_model
    from workings.store import open_store
    from workings.watching.plan import remove_plan, set_plan
    from workings.watching.status import status_of
    from workings.watching.webhooks import Webhooks
    from workings.yaml_file import YamlFile

    if plan and off:
        raise InputError("Give a plan or --off, not both.")
    store = open_store(settings := load_settings(owner=owner))
    with contextlib.redirect_stdout(sys.stderr):  # a user's grader may print
        if plan:
            names = [each.name for each in Webhooks(settings).list(store.owner)]
            set_plan(
                store,
                YamlFile.read(plan),
                plan.absolute().parent,
                names,
                lambda name: parse_model(name, settings),
            )
        elif off:
            remove_plan(store)
        status = status_of(store)
    print_json(status) if as_json else _print_status(status, store.owner)


def _print_status(status: dict[str, Any], owner: str) -> None:
    if status["plan"] is None:
        print(f"The runs of {safe(owner)} are not graded as they arrive.")
    elif status["problem"]:
        print(f"Runs wait to be graded, because the plan no longer loads: {one_line(status['problem'], 500)}")
    else:
        print(
            f"`workings serve` grades the runs of {safe(owner)} by the rubric {one_line(status['rubric'])}."
        )
    if waiting := status["waiting_runs"]:
        print(f"Waiting for the server: {counted(waiting, 'run')}.")
    if today := status["judged_today"]:
        print(
            f"Judged today: {today['runs']:,} for ${today['dollars']:.2f}. Past the caps: {today['passed_over']:,}."
        )
    for alert in status["alerts"]:
        problem = f", because {alert['problem']}" if alert["problem"] else ""
        print(f"{alert['time']}  {alert['to']}: {alert['state']}{problem}. {one_line(alert['text'], 100)}")


@webhooks.command()
def add(
    name: Annotated[str, typer.Argument(help="What plans call it.")],
    url: Annotated[str, typer.Argument(help="Such as a Slack incoming webhook's.")],
    owner: OwnerFlag = None,
) -> None:
    """Let an owner's alerts go to an address, and print the secret that signs them."""
    from workings.watching.webhooks import Webhooks

    settings = load_settings(owner=owner)
    print(Webhooks(settings).add(name, url, settings.owner).secret)


@webhooks.command("list")
def list_webhooks(as_json: JsonFlag = False) -> None:
    """List every owner's, each with its host."""
    from workings.watching.webhooks import Webhooks

    stored = Webhooks(load_settings()).list()
    for each in stored:
        row = {"name": each.name, "owner": each.owner, "host": urlsplit(each.url).hostname}
        print_json(row) if as_json else print(safe("  ".join(map(str, row.values()))))
    if not stored:
        print("There are none. Add one with: workings webhooks add NAME URL", file=sys.stderr)


@webhooks.command()
def remove(name: str, owner: OwnerFlag = None) -> None:
    """Send no more alerts there."""
    from workings.watching.webhooks import Webhooks

    settings = load_settings(owner=owner)
    Webhooks(settings).remove(name, settings.owner)
