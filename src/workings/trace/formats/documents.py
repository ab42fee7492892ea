"""The JSON values in a file, each with its line: JSON Lines, whole documents or server-sent events."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, TextIO

MAX_RECORD = 128 << 20
"""Characters in one line, or in a file that has to be read whole."""
_MAX_BAD = 100  # so many unreadable lines at the start, or broken documents: it is another kind of file
_FEW_BAD = 2  # so many are named one by one, in a file that has no JSON at all

_TOO_LARGE = f"it is past the limit of {MAX_RECORD >> 20} MB for one record"
_EVENT_FIELD = re.compile(r"(?:event|id|retry)?:")
_RECORD_START = re.compile(r"^[{\[]", re.MULTILINE)
_LIST_START = re.compile(r"\[\s*\{")
_NEXT_LIST = re.compile(r"^\[", re.MULTILINE)
_CONTENT = re.compile(r"[^\s\ufeff,\]]")  # what parts the runs of a broken array is passed over
_UNDECODED = re.compile("[\udc80-\udcff]")
_DECODER = json.JSONDecoder(strict=False)

Line = tuple[int, str]


@dataclass(frozen=True)
class BadRecord:
    """A part of the input that could not be read. The rest still is."""

    source: str
    line: int | None
    reason: str

    def __str__(self) -> str:
        return f"{self.source}{'' if self.line is None else f', line {self.line}'}: {self.reason}"


@dataclass(frozen=True)
class Document:
    line: int | None
    value: Any


def decoded(stream: "io.BufferedReader[Any]") -> TextIO:
    """The stream as text. JSON starts with ASCII, so zero bytes give away UTF-16 that has no mark."""
    start = stream.peek(4)[:4]
    encoding = json.detect_encoding(start)
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    return io.TextIOWrapper(stream, encoding=encoding, errors=errors)


def documents(text: TextIO, source: str) -> Iterator[Document | BadRecord]:
    """Lines are streamed. Only a document that is spread over lines is read whole."""
    lines = _lines(text)
    held: list[Document | BadRecord] = []  # until a line shows that this is JSON at all
    is_json = False
    for number, line in lines:
        if len(line) > MAX_RECORD:
            held.append(BadRecord(source, number, f"{_TOO_LARGE}, so reading stopped"))
            break
        content = line.strip().lstrip("\ufeff")
        if content.startswith("data:"):
            content = content[5:].lstrip()
        elif _EVENT_FIELD.match(content):
            continue
        if content in ("", "[DONE]"):
            continue
        try:
            value = _DECODER.decode(content)
        except (ValueError, RecursionError) as error:
            if _opens_document(content, error, first=not (is_json or held)):
                yield from held
                yield from _whole(chain([(number, line)], lines), number, source)
                return
            held.append(BadRecord(source, number, _reason(error)))
            if not is_json and len(held) == _MAX_BAD:
                break
        else:
            is_json = True
            held.append(Document(number, value))
        if is_json:
            yield from held
            held.clear()
    if not is_json and len(held) > _FEW_BAD:
        held = [BadRecord(source, held[0].line, "it is not JSON, nor are the lines after it")]
    yield from held


def _lines(text: TextIO) -> Iterator[Line]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD + 1), ""), 1):
        if not (line.startswith("```") and len(line) < 16):  # a fence, from a chat or a page
            yield number, line if line.isascii() else _repaired(line)


def _repaired(line: str) -> str:
    """Bytes that are not UTF-8 are read as Windows writes them."""
    return _UNDECODED.sub(lambda m: codecs.decode(bytes([ord(m[0]) - 0xDC00]), "cp1252", "replace"), line)


def _opens_document(content: str, error: Exception, *, first: bool) -> bool:
    if content in ("{", "[", "[{"):
        return True
    if not (first and content[0] in "{[" and isinstance(error, json.JSONDecodeError)):
        return False
    return error.pos >= len(content) or error.msg == "Extra data" or bool(_LIST_START.match(content))


def _whole(lines: Iterator[Line], number: int, source: str) -> Iterator[Document | BadRecord]:
    """Documents one after another. After a broken one, the next starts at the left margin.

    A file that is one broken list is read item by item, and the margin is then that of its items.
    """
    parts, size = [], 0
    for _, line in lines:
        parts.append(line)
        if (size := size + len(line)) > MAX_RECORD:
            yield BadRecord(source, number, f"{_TOO_LARGE}; save it as JSON Lines, one run a line")
            return
    text = "".join(parts)
    del parts
    counted = end = bad = 0
    record_start, flaw = _RECORD_START, None
    while found := _CONTENT.search(text, end):
        start = found.start()
        number, counted = number + text.count("\n", counted, start), start
        try:
            value, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            if (
                not end
                and (first := _LIST_START.match(text, start))
                and not _NEXT_LIST.search(text, start + 1)
            ):
                _, is_below, margin = first[0][1:-1].rpartition("\n")
                record_start = re.compile(f"^{margin if is_below else '[ ]?'}[{{]", re.MULTILINE)
                end, flaw = start + 1, BadRecord(source, number, "the list that starts here is not closed")
                continue
            after = record_start.search(text, start + 1)
            end = after.start() if after else len(text)
            # A line that was cut short is found out only on a later one, which may be sound.
            last = start + len(text[start:end].rstrip("], \t\r\n"))
            broken = error.pos if isinstance(error, json.JSONDecodeError) and error.pos < last else start
            yield BadRecord(source, number + text.count("\n", start, broken), _reason(error))
            if (bad := bad + 1) == _MAX_BAD:
                yield BadRecord(source, number, "so much of it is not JSON that reading stopped")
                return
        else:
            yield Document(number, value)
    if flaw and not bad and not text.rstrip().endswith("]"):
        yield flaw


def _reason(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"it is not valid JSON ({error.msg.removesuffix(' at').lower()} at column {error.colno})"
    return (
        "it is nested too deeply" if isinstance(error, RecursionError) else "it has a number that is too long"
    )
