"""Finds the tables in JSON and JSON Lines."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from .decoding import open_text
from .grid import BATCH_ROWS, Grid, GridBuilder, Sheets, check_size
from .options import Options
from .report import NotATableError, Report, TableError

MAX_DEPTH = 6
"""Objects are spread over columns down to this level. Deeper ones stay as JSON text."""


def open_json(path: Path, options: Options, lines: bool) -> Sheets:
    """A document with several lists of records has them as its sheets, the longest first."""
    report = Report()
    with open_text(path, options.encoding, report) as file:
        if lines:
            try:
                grid = _from_items(_parse_lines(file), report)
            except _SpansLinesError:
                return open_json(path, options, lines=False)
            return {None: lambda: grid}
        documents = _parse_documents(file.read())
    found = dict(_tables_in(documents[0] if len(documents) == 1 else documents, (), report))
    if not found:
        raise NotATableError("This JSON holds no list of records. Read it with the json module.")
    ordered = sorted(found, key=lambda key: -len(found[key]))
    return {key or None: partial(_read_sheet, found[key], key, report) for key in ordered}


class _SpansLinesError(Exception):
    """The file is called JSON Lines, but its first value is not a record on one line."""


def _parse_lines(lines: Iterable[str]) -> Iterator[Any]:
    first = True
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if first and line.lstrip().startswith("[{"):
            raise _SpansLinesError
        try:
            yield json.loads(line)
        except json.JSONDecodeError as error:
            if first:
                raise _SpansLinesError from None
            raise TableError(_syntax(error, number)) from None
        first = False


def _parse_documents(text: str) -> list[Any]:
    """One value, or several in a row as logs and jq write them."""
    decoder, position = json.JSONDecoder(), 0
    documents: list[Any] = []
    while True:
        while position < len(text) and text[position].isspace():
            position += 1
        if position == len(text):
            return documents
        try:
            document, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise TableError(_syntax(error, error.lineno)) from None
        documents.append(document)


def _syntax(error: json.JSONDecodeError, line: int) -> str:
    rest = error.doc[error.pos : error.pos + 20].strip()
    if not rest:
        cause = "it ends too early, so the file is cut off"
    elif rest.startswith(("//", "/*", "#")):
        cause = "JSON allows no comments"
    elif rest[0] in "]}" and error.doc[: error.pos].rstrip().endswith(","):
        cause = "JSON allows no trailing comma"
    elif rest.startswith("```"):
        cause = "remove the Markdown code fence"
    else:
        cause = f"{error.msg.removesuffix(' at')} at {rest!r}"
    return f"The JSON is not valid at line {line}, column {error.colno}: {cause}."


def _tables_in(value: Any, keys: tuple[str, ...], report: Report) -> Iterator[tuple[str, list[Any]]]:
    where = ".".join(keys)
    if isinstance(value, list):
        if not keys or (value and isinstance(value[0], dict | list)):
            yield where, value
    elif isinstance(value, dict) and value and len(keys) < MAX_DEPTH:
        if (items := _as_items(value, report)) is not None:
            yield where, items
        elif not keys or any(isinstance(child, dict | list) for child in value.values()):
            for key, child in value.items():
                yield from _tables_in(child, (*keys, key), report)


def _as_items(value: dict[str, Any], report: Report) -> list[Any] | None:
    """The rows of an object that is itself a table, in one of the shapes that pandas and APIs write."""
    names, rows = value.get("columns"), value.get("data", value.get("rows"))
    if (
        _all(names, str)
        and _all(rows, list)
        and names
        and rows
        and {len(row) for row in rows} == {len(names)}
    ):
        return [dict(zip(names, row, strict=True)) for row in rows]
    if "schema" in value and _all(rows, dict):
        return rows
    children = list(value.values())
    if _all(children, list) and len({len(child) for child in children}) == 1 and children[0]:
        if not any(isinstance(child[0], dict | list) for child in children):
            return [dict(zip(value, row, strict=True)) for row in zip(*children, strict=True)]
    elif (
        _all(children, dict) and children[0] and all(child.keys() == children[0].keys() for child in children)
    ):
        if all(map(str.isdigit, children[0])) and "0" in children[0]:
            return [{name: child[row] for name, child in value.items()} for row in children[0]]
        if list(value) == [str(row) for row in range(len(value))]:
            return children
        if len(children) > 1 and "key" not in children[0]:
            report.steps.add("Read each member of the object as a row, with its name in the column 'key'.")
            return [{"key": key} | child for key, child in value.items()]
    return None


def _all(values: Any, kind: type) -> bool:
    return isinstance(values, list) and all(isinstance(value, kind) for value in values)


def _read_sheet(items: list[Any], key: str, shared: Report) -> Grid:
    report = shared.copy()
    if key:
        report.steps.add(f"Read the records under {key[:60]!r}.")
    return _from_items(iter(items), report)


def _from_items(items: Iterator[Any], report: Report) -> Grid:
    builder = GridBuilder()
    names: dict[str, None] = {}
    arrays = None
    while batch := list(islice(items, BATCH_ROWS)):
        # Arrays are rows like those of a CSV file, whose header is found later.
        arrays = _all(batch, list) if arrays is None else arrays
        if arrays:
            builder.add_values([item if isinstance(item, list) else [item] for item in batch])
            continue
        records = [_flatten(item, report) if isinstance(item, dict) else {"value": item} for item in batch]
        for record in records:
            if not record.keys() <= names.keys():
                names |= dict.fromkeys(record)
                check_size(len(batch), len(names))
        builder.add_values([[record.get(name) for name in names] for record in records])
    return builder.finish(
        report, None if arrays else [name.encode(errors="replace").decode() for name in names]
    )


def _flatten(record: dict[str, Any], report: Report, depth: int = 1) -> dict[str, Any]:
    if depth == MAX_DEPTH or dict not in map(type, record.values()):
        return record
    report.steps.add("Spread nested objects over columns named outer.inner.")
    flat: dict[str, Any] = {}
    for key, value in record.items():
        inner = _flatten(value, report, depth + 1) if isinstance(value, dict) else {}
        spread = {f"{key}.{name}": item for name, item in inner.items()}
        flat |= spread if spread and spread.keys().isdisjoint(record) else {key: value}
    return flat
