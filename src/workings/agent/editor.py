"""The model's file editor. It reaches files only through the sandbox, and records each change as a diff."""

import difflib
from collections.abc import Mapping
from typing import Any

from workings.agent.outcome import OnOutput, Outcome, as_image
from workings.errors import InputError, NotFoundError
from workings.sandbox import AsyncSandbox
from workings.trace import keys
from workings.trace.recorder import LiveSpan, current_span

_LINES_A_VIEW = 200
_LARGEST_BYTES = 16 << 20


async def edit(box: AsyncSandbox, arguments: Mapping[str, Any], on_output: OnOutput) -> Outcome:
    command, path = arguments["command"], arguments["path"].removeprefix(f"{box.workdir}/")
    parent = current_span()
    assert parent is not None  # the loop runs every action inside its root span
    with parent.child(
        f"{command} {path}", "edit", {keys.EDIT_COMMAND: command, keys.EDIT_PATH: path}
    ) as span:
        try:
            if command == "view":
                outcome = _view(path, await _read(box, path), arguments.get("first_line") or 1)
            else:
                outcome = await _change(box, path, arguments, span)
        except InputError as error:
            span.end(str(error))
            return Outcome(ok=False, error=str(error))
        span.set({keys.OUTPUT: outcome.value})
        return outcome


async def _read(box: AsyncSandbox, path: str) -> bytes:
    name = path.removeprefix("./")
    if any(file.name == name and file.size > _LARGEST_BYTES for file in await box.files()):
        raise InputError(f"{path} is too large for the editor. Use Python or the shell.")
    return await box.read(path)


def _view(path: str, data: bytes, first_line: int) -> Outcome:
    if image := as_image(data):
        return Outcome(ok=True, value=f"{path} is an image.", images=(image,))
    lines = _decode(path, data).splitlines()
    if not 1 <= first_line <= max(len(lines), 1):
        raise InputError(f"first_line must be between 1 and {max(len(lines), 1)} for {path}.")
    # Lines are not numbered: the audit would take those numbers for output.
    end = first_line - 1 + _LINES_A_VIEW
    more = ["[There is more. Pass first_line to go on.]"] if len(lines) > end else []
    return Outcome(ok=True, value="\n".join(lines[first_line - 1 : end] + more))


async def _change(box: AsyncSandbox, path: str, arguments: Mapping[str, Any], span: LiveSpan) -> Outcome:
    if arguments["command"] == "create":
        after = _needed(arguments, "text")
        try:
            before = _decode(path, await _read(box, path))
        except NotFoundError:
            before = ""
    else:
        before, old = _decode(path, await _read(box, path)), _needed(arguments, "old")
        if not old or before.count(old) != 1:
            found = f"occurs {before.count(old)} times" if old else "is empty"
            raise InputError(f"The text to replace {found}. It must occur exactly once in {path}.")
        after = before.replace(old, _needed(arguments, "new"))
    file = await box.write(path, after.encode(errors="replace"))
    diff = difflib.unified_diff(
        before.splitlines(), after.splitlines(), f"a/{path}", f"b/{path}", lineterm=""
    )
    span.set({keys.DIFF: "\n".join(diff)})
    span.add_artifact(file.name, file.media_type, file.sha256, file.size, file.open)
    return Outcome(ok=True, artifacts=(file,))


def _needed(arguments: Mapping[str, Any], name: str) -> str:
    if arguments.get(name) is None:
        raise InputError(f"{arguments['command']} needs the argument {name!r}.")
    return str(arguments[name])


def _decode(path: str, data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, so the editor cannot handle it. Use Python.") from None
