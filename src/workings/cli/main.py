"""The `workings` command. Each command's module imports its heavy parts only when it runs."""

import io
import sys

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
    mcp,
    prepare,
    replay,
    review,
    serve,
    sql,
    tasks,
    traces,
    workspaces,
)
from workings.errors import WorkingsError

app = typer.Typer(
    help="A code interpreter for AI agents that shows its workings.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(ask.ask)
app.command()(chat.chat)
app.command("exec")(execute.execute)
app.command()(inspect.inspect)
app.command()(audit.audit)
app.command()(grade.grade)
app.command()(review.review)
app.command()(replay.replay)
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
app.add_typer(serve.keys, name="keys")
app.command()(prepare.prepare)
app.command()(doctor.doctor)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may not have every character
    try:
        app()
    except WorkingsError as error:
        print(f"workings: {error}", file=sys.stderr)
        sys.exit(2)
