"""`workings exec`."""

import dataclasses
import os
import re
import sys
from importlib.util import decode_source
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from workings.cli.options import SandboxFlags, grouped
from workings.cli.output import JsonFlag, print_json, safe
from workings.errors import InputError
from workings.settings import Settings, load_settings
from workings.text import decoded

if TYPE_CHECKING:
    from workings.sandbox import Cell

_MAX_SCRIPT_BYTES = 8 << 20
_SIGNS_OF_USE = {"pandas": r"pandas|load_table|run_sql", "matplotlib": r"matplotlib|\.(plot|hist)\b"}
_HOW_FILES_GO_IN = (
    "The sandbox has only the files that follow the script. "
    "Add {name} to the command, and open it as {inside}.\n"
)


@grouped
def execute(
    script: Annotated[
        str, typer.Argument(metavar="SCRIPT", help="Python, a .sh file, or - for standard input.")
    ],
    files: Annotated[list[str] | None, typer.Argument(metavar="FILE", help="Files or folders.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="Where charts and files go. Default: a new folder in ./workings-out.")
    ] = None,
    as_json: JsonFlag = False,
    *,
    sandbox: SandboxFlags,
) -> None:
    """Run a script in a sandbox, with no model."""
    from workings.sandbox.background import get_ready

    code = _read_script(script)
    settings = _settings_for("" if script.endswith(".sh") else code, sandbox)
    get_ready(settings)

    from workings.cli.saving import check_writable, new_folder, save_artifacts
    from workings.sandbox.inputs import find_inputs, put_in

    inputs = find_inputs(files or (), sandbox.limits(), settings)
    check_writable(out)
    with sandbox.open(title=f"exec {script}", settings=settings) as box:
        put_in(inputs, box)
        cell = (box.shell if script.endswith(".sh") else box.run)(code, on_output=None if as_json else _echo)
        if cell.error:
            box.aio.engine.failure = f"{cell.error.name}: {cell.error.message}"
    assert box.trace_id
    saved = save_artifacts(cell.artifacts, out or new_folder(box.trace_id))
    if as_json:
        print_json(_described(cell, saved) | {"trace_id": box.trace_id})
    else:
        _show_ending(cell, saved)
        if (wanted := _missing_file(cell)) and os.path.isfile(wanted) and wanted not in inputs.files:
            _echo("stderr", _HOW_FILES_GO_IN.format(name=wanted, inside=Path(wanted).name))
    raise typer.Exit(0 if cell.ok else 1)


def _settings_for(code: str, flags: SandboxFlags) -> Settings:
    """This program makes one sandbox, so a library that its script does not use is not worth importing ahead."""
    settings = load_settings(isolation=flags.isolation, python=flags.python, packages=flags.package or None)
    used = (name for name in settings.preload if re.search(_SIGNS_OF_USE.get(name, name), code))
    return dataclasses.replace(settings, preload=tuple(used))


def _read_script(script: str) -> str:
    try:
        with sys.stdin.buffer if script == "-" else open(script, "rb") as file:
            data = file.read(_MAX_SCRIPT_BYTES + 1)
        if len(data) > _MAX_SCRIPT_BYTES:
            raise InputError(f"{script} is larger than a script may be, {_MAX_SCRIPT_BYTES >> 20} MB.")
        # By Python's own rule a script can name its encoding in a comment. It knows no UTF-16.
        return decoded(data, script).replace("\r\n", "\n") if b"\0" in data else decode_source(data)
    except OSError as error:
        raise InputError(f"Cannot read {script}: {error.strerror}.") from error
    except (SyntaxError, UnicodeError):
        raise InputError(f"{script} is not UTF-8 text. Save it as UTF-8.") from None


def _echo(stream: str, text: str) -> None:
    target = sys.stdout if stream == "stdout" else sys.stderr
    # A pipe or a file gets the script's output as it is; a terminal must not act on it.
    print(safe(text) if target.isatty() else text, end="", file=target, flush=True)


def _show_ending(cell: "Cell", saved: dict[str, Path]) -> None:
    if cell.value is not None:
        _echo("stdout", cell.value + "\n")
    if cell.error:
        _echo("stderr", cell.error.traceback or f"{cell.error.name}: {cell.error.message}\n")
    for path in saved.values():
        _echo("stderr", f"Saved {path}\n")


def _missing_file(cell: "Cell") -> str | None:
    if cell.error is None or cell.error.name != "FileNotFoundError":
        return None
    named = re.search(r"'([^']+)'$", cell.error.message)
    return named[1] if named else None


def _described(cell: "Cell", saved: dict[str, Path]) -> dict[str, Any]:
    artifacts = [item.to_json() | {"path": saved.get(item.name)} for item in cell.artifacts]
    return vars(cell) | {"artifacts": artifacts}
