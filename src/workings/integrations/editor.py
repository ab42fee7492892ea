"""The commands of Anthropic's text editor. An edit keeps the file's encoding and line endings."""

import codecs
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from workings.errors import InputError
from workings.integrations.files import read_file, write_file
from workings.isolation.limits import MB
from workings.sandbox.core import AsyncSandbox

_MAX_BYTES = 16 * MB
_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_LIST = r"""set -o pipefail; cd -- "$1" &&
find . -mindepth 1 -maxdepth 2 -name '.*' -prune -o -type d -printf '%P/\n' -o -printf '%P\n' | sort"""

Input = Mapping[str, Any]


@dataclass
class _Document:
    text: str
    """With `\\n` where all of the file's lines end in `\\r\\n`."""
    mark: bytes
    newline: str

    @classmethod
    async def read(cls, box: AsyncSandbox, path: str) -> "_Document":
        content = await read_file(box, path, _MAX_BYTES)
        mark = next((mark for mark in _MARKS if content.startswith(mark)), b"")
        try:
            text = content.removeprefix(mark).decode(_MARKS.get(mark, "utf-8"), "surrogateescape")
        except UnicodeError:
            text = "\0"
        if "\0" in text:
            raise InputError(f"{path} is not a text file.")
        newline = "\r\n" if 0 < text.count("\r\n") == text.count("\n") else "\n"
        return cls(text.replace(newline, "\n"), mark, newline)

    async def write(self, box: AsyncSandbox, path: str) -> None:
        text = self.text.replace("\n", self.newline)
        try:
            content = text.encode(_MARKS.get(self.mark, "utf-8"), "surrogateescape")
        except UnicodeError:
            raise InputError("The new text is not valid Unicode.") from None
        await write_file(box, path, self.mark + content)

    def lines(self) -> list[str]:
        return re.findall(r"[^\n]*\n|[^\n]+", self.text)


async def carry_out(box: AsyncSandbox, given: Input) -> str:
    commands = {"view": _view, "create": _create, "str_replace": _replace, "insert": _insert}
    if (command := text_of(given, "command")) not in commands:
        raise InputError(f"The command must be one of {', '.join(commands)}, not {command!r}.")
    return await commands[command](box, text_of(given, "path"), given)


def text_of(given: Input, key: str) -> str:
    if not isinstance(text := given.get(key), str):
        raise InputError(f"`{key}` is needed, as text.")
    return text


async def _view(box: AsyncSandbox, path: str, given: Input) -> str:
    try:
        lines = (await _Document.read(box, path)).lines()
    except IsADirectoryError:
        listing = await box.shell(["bash", "-c", _LIST, "bash", path])
        names = [posixpath.join(path, name) for name in listing.stdout.splitlines()]
        return "\n".join([*names, *listing.stderr.splitlines()]) or "(no visible files)"
    match given.get("view_range"):
        case None:
            first, last = 1, -1
        case [int(first), int(last)] if 1 <= first <= len(lines) and (last == -1 or last >= first):
            pass
        case wrong:
            raise InputError(
                f"`view_range` must be [first, last] within lines 1 to {len(lines)}, or -1 as last, not {wrong}."
            )
    shown = lines[first - 1 : None if last == -1 else last]
    return "".join(f"{number:6}\t{line}" for number, line in enumerate(shown, first)) or "(empty file)"


async def _create(box: AsyncSandbox, path: str, given: Input) -> str:
    await write_file(box, path, text_of(given, "file_text"))
    return f"Wrote {path}."


async def _replace(box: AsyncSandbox, path: str, given: Input) -> str:
    old = text_of(given, "old_str")
    new = "" if given.get("new_str") is None else text_of(given, "new_str")
    if not old:
        raise InputError("`old_str` cannot be empty.")
    document = await _Document.read(box, path)
    old, new = (text.replace(document.newline, "\n") for text in (old, new))
    if (start := document.text.find(old)) < 0:
        raise InputError(f"`old_str` is not in {path}. Nothing was changed.")
    if document.text.find(old, start + 1) >= 0:
        raise InputError(f"`old_str` is in {path} more than once. Include more of the text around it.")
    line = document.text.count("\n", 0, start) + 1
    document.text = document.text.replace(old, new)
    await document.write(box, path)
    return f"Replaced the text at line {line} of {path}."


async def _insert(box: AsyncSandbox, path: str, given: Input) -> str:
    # Earlier versions of the tool called it `new_str`.
    text = text_of(given, "new_str" if "new_str" in given and "insert_text" not in given else "insert_text")
    document = await _Document.read(box, path)
    lines, after = document.lines(), given.get("insert_line")
    if type(after) is not int or not 0 <= after <= len(lines):
        raise InputError(f"`insert_line` must be from 0 to {len(lines)}, not {after!r}.")
    pieces = ("".join(lines[:after]), text.replace(document.newline, "\n"))
    start = "".join(piece.removesuffix("\n") + "\n" for piece in pieces if piece)
    document.text = start + "".join(lines[after:])
    await document.write(box, path)
    return f"Inserted the text after line {after} of {path}."
