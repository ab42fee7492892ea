"""Does a recorded file edit again."""

import re

from workings.errors import InputError
from workings.grading.replay.script import Action
from workings.trace import keys

_HUNK = re.compile(r"^@@.*\n?", re.MULTILINE)


def changes_a_file(action: Action) -> bool:
    return action.step.ok is not False and action.span.attributes.get(keys.EDIT_COMMAND) != "view"


def stored_content(action: Action) -> bytes | None:
    """The file as it was after the edit."""
    return next((file.read() for file in action.step.artifacts or () if file.open), None)


def replacements(action: Action) -> list[tuple[str, str]]:
    """The text before and after, for each hunk of the edit's diff."""
    # An imported edit has the two lines of names, and then one hunk with no heading.
    bodies = _HUNK.split(action.step.code)[1:] or action.step.code.split("\n", 2)[2:]
    hunks = [body.removesuffix("\n").split("\n") for body in bodies]
    return [(_side(lines, "-"), _side(lines, "+")) for lines in hunks]


def insert_line(action: Action) -> int | None:
    """Other systems' editors can also put text in after a line."""
    arguments = action.span.attributes.get(keys.TOOL_ARGUMENTS)
    line = arguments.get("insert_line") if isinstance(arguments, dict) else None
    return line if isinstance(line, int) else None


def _side(lines: list[str], sign: str) -> str:
    return "\n".join(line[1:] for line in lines if line[:1] in (sign, " ", ""))


def edited(action: Action, before: bytes | None) -> bytes:
    """The file after the edit. A replacement is made anew, since other data may have given another file."""
    stored, hunks = stored_content(action), replacements(action)
    is_whole = len(hunks) == 1 and not hunks[0][0]
    if action.span.attributes.get(keys.EDIT_COMMAND) == "create" or before is None:
        # Unless it names a path that has been made to lead elsewhere.
        if stored is not None and (action.step.code == action.span.attributes.get(keys.DIFF) or not is_whole):
            return stored
        if is_whole:
            return f"{hunks[0][1]}\n".encode(errors="replace")
    if not hunks and stored is None:
        raise InputError(f"What was written to {action.path} was not recorded.")
    if before is None:
        raise InputError(f"No such file: {action.path}.")
    text = before.decode(errors="replace").replace("\r\n", "\n")
    if is_whole and (at := insert_line(action)) is not None:
        lines = text.split("\n")
        return "\n".join([*lines[:at], hunks[0][1], *lines[at:]]).encode(errors="replace")
    for old, new in hunks:
        if old not in text:
            raise InputError(f"The text to replace is not in {action.path}.")
        text = text.replace(old, new, 1)
    # A diff does not keep line ends.
    after = text.encode(errors="replace")
    return stored if stored is not None and stored.splitlines() == after.splitlines() else after
