"""The `workings` command. Each command's module imports its heavy parts only when it runs."""

import gc
import io
import os
import sys
from typing import Annotated

import typer

from workings.cli import (
    ask,
    audit,
    chat,
    compare,
    copy_store,
    delete,
    doctor,
    evaluate,
    evaluations,
    execute,
    export,
    grade,
    importing,
    inspect,
    keys,
    mcp,
    prepare,
    replay,
    review,
    rows,
    serve,
    sql,
    tasks,
    traces,
    trust,
    watch,
    workspaces,
)
from workings.cli.output import safe
from workings.errors import WorkingsError
from workings.programs import absolute_path_variable

app = typer.Typer(
    help="A code interpreter for AI agents that shows its workings.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(ask.ask)
app.command()(chat.chat)
app.command("exec")(execute.execute)
app.command()(inspect.inspect)
app.command()(audit.audit)
app.command()(grade.grade)
app.command()(review.review)
app.command()(replay.replay)
app.command()(rows.rows)
app.command("eval")(evaluate.evaluate)
app.command()(evaluations.evaluations)
app.command()(compare.compare)
app.add_typer(tasks.app, name="tasks")
app.command("import")(importing.import_runs)
app.command()(export.export)
app.command()(traces.traces)
app.command()(traces.show)
app.command()(sql.sql)
app.command()(delete.delete)
app.command("copy-store")(copy_store.copy_store)
app.command()(workspaces.workspaces)
app.command()(mcp.mcp)
app.command()(serve.serve)
app.add_typer(keys.app, name="keys")
app.command()(watch.watch)
app.add_typer(watch.webhooks, name="webhooks")
app.command()(prepare.prepare)
app.command()(doctor.doctor)
app.command()(trust.trust)
for _command in app.registered_commands:  # left alone, Typer cuts each summary to one line
    _command.short_help = (_command.callback.__doc__ or "").partition("\n\n")[0]


def _print_version(wanted: bool) -> None:
    if wanted:
        from workings.trace.origin import package_version

        print(f"workings {package_version()}")
        raise typer.Exit


@app.callback()
def _before_a_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    os.environ["PATH"] = absolute_path_variable()  # also for what libraries and child processes start
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may not have every character
    try:
        app()
    except WorkingsError as error:
        print(f"workings: {safe(error)}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # or Python's last collection takes a tenth of a second
