"""Compares a table with the one expected. It is read as it is, without `load_table`, which would clean it."""

import csv
import io
import json
import re
from collections import defaultdict
from typing import Any

from .cells import is_number, same, shown, value_of
from .reading import Malformed, ending_of, opening, text_of

Row = list[Any]
Grid = list[Row]
"""The first row has the names of the columns."""

_DECIMAL_COMMA = re.compile(r"^(-?\d+),(\d+)$")
_INDEX = re.compile(r"|index|unnamed0|level0|indexlevel0")


def problem(
    name: str,
    rows: list[dict[str, Any]] | None,
    ordered: bool,
    tolerance: float | None,
    exact_columns: bool,
    like: str | None = None,
) -> str | None:
    wanted = _expected(like) if like else _from_records(rows or [])
    try:
        with opening(name, ending_of(name).upper()):
            grids = read(name, ending_of(name))
    except Malformed as error:
        return str(error)
    problems = [_difference(grid, wanted, ordered, tolerance, exact_columns) for grid in grids]
    return f"{name} {problems[0]}." if all(problems) else None


def _expected(name: str) -> Grid:
    ending = ending_of(name)
    if ending in ("xlsx", "parquet", "json", "jsonl"):
        return read(name, ending)[0]
    text = text_of(name)
    header = text.lstrip().partition("\n")[0]
    grid = _delimited(text, "\t" if ending == "tsv" else max(",;\t", key=header.count))
    # A spreadsheet may save empty rows and columns around the table.
    used = [at for at in range(len(grid[0])) if any(row[at].strip() for row in grid)]
    return [[row[at] for at in used] for row in grid if len(row) == 1 or "".join(row).strip()] or [[]]


def read(name: str, ending: str) -> list[Grid]:
    """One table, or one for each sheet."""
    if ending == "xlsx":
        import openpyxl

        sheets = openpyxl.load_workbook(name, data_only=True).worksheets
        grids = [[list(row) for row in sheet.values if any(c is not None for c in row)] for sheet in sheets]
        return [grid or [[]] for grid in grids]
    if ending == "parquet":
        import pyarrow.parquet

        table = pyarrow.parquet.read_table(name)
        columns = (column.to_pylist() for column in table.columns)
        return [[table.column_names, *map(list, zip(*columns, strict=True))]]
    text = text_of(name)
    if ending == "jsonl":
        return [_from_records([json.loads(line) for line in text.split("\n") if line.strip()])]
    if ending == "json":
        return [_from_json(json.loads(text))]
    header = text.lstrip().partition("\n")[0]
    return [
        _delimited(text, "\t" if ending == "tsv" else ";" if "," not in header and ";" in header else ",")
    ]


def _delimited(text: str, separator: str) -> Grid:
    csv.field_size_limit(1 << 30)
    if stated := re.match(r"sep=(.)\r?\n", text):
        text, separator = text[stated.end() :], stated[1]
    rows = [row for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True) if row]
    if separator == ";":
        rows = [[_DECIMAL_COMMA.sub(r"\1.\2", cell) for cell in row] for row in rows]
    for number, row in enumerate(rows, 1):
        if len(row) > len(rows[0]):
            raise ValueError(f"row {number} has {len(row)} fields under {len(rows[0])} names")
    return [[*row, *[""] * (len(rows[0]) - len(row))] for row in rows] or [[]]


def _from_records(records: list[Any]) -> Grid:
    if not all(isinstance(record, dict) for record in records):
        raise ValueError("its rows are not objects")
    names = list(dict.fromkeys(name for record in records for name in record))
    return [names, *([record.get(name) for name in names] for record in records)]


def _from_json(value: Any) -> Grid:
    """Records, alone or under one key; or columns, as pandas writes them."""
    if isinstance(value, list):
        return _from_records(value)
    if not isinstance(value, dict):
        raise ValueError("it holds no table")
    if {"columns", "data"} <= value.keys():
        return _from_records([dict(zip(value["columns"], row, strict=True)) for row in value["data"]])
    for part in value.values():
        if isinstance(part, list) and part and isinstance(part[0], dict):
            return _from_records(part)
    columns = [part if isinstance(part, dict) else dict(enumerate(part)) for part in value.values()]
    index = dict.fromkeys(key for column in columns for key in column)
    return [list(value), *([column.get(key) for column in columns] for key in index)]


def _key(name: Any) -> str:
    return re.sub(r"[\s_:-]+", "", "" if name is None else str(name)).casefold()


def _difference(found: Grid, wanted: Grid, ordered: bool, tolerance: float | None, exact: bool) -> str | None:
    keys, names = [_key(name) for name in found[0]], wanted[0]
    if missing := [name for name in names if _key(name) not in keys]:
        return f"has no column {shown(missing[0])}, only {', '.join(map(shown, found[0][:8])) or 'nothing'}"
    places = [found[0].index(name) if name in found[0] else keys.index(_key(name)) for name in names]
    extra = [name for at, name in enumerate(found[0]) if at not in places and not _INDEX.fullmatch(keys[at])]
    if exact and names and extra:
        return f"has the column {shown(extra[0])}, which was not asked for"
    if len(found) != len(wanted):
        return f"has {len(found) - 1:,} rows, not {len(wanted) - 1:,}"
    rows = [[value_of(row[place]) for place in places] for row in found[1:]]
    expected = [[value_of(cell) for cell in row] for row in wanted[1:]]

    def wrong(row: Row, other: Row) -> list[int]:
        return [at for at in range(len(names)) if not same(row[at], other[at], tolerance)]

    misplaced = next((at for at, row in enumerate(rows) if wrong(row, expected[at])), None)
    if misplaced is None:
        return None
    lacking, spare = _unmatched(rows, expected, tolerance)
    if lacking is None:
        return f"has the right rows in the wrong order, from row {misplaced + 1}" if ordered else None
    nearest = min(spare, key=lambda row: len(wrong(row, lacking)))
    at = wrong(nearest, lacking)[0]
    where = f" where {names[0]} is {shown(lacking[0])}" if at else ""
    return f"has {shown(nearest[at])} for {shown(lacking[at])} in the column {names[at]}{where}"


def _unmatched(rows: Grid, expected: Grid, tolerance: float | None) -> tuple[Row | None, Grid]:
    """The first expected row that has no partner, and the rows that were still free."""
    dated = {at for row in expected for at, cell in enumerate(row) if hasattr(cell, "year")}

    def words(row: Row) -> tuple[Any, ...]:
        return tuple(cell for at, cell in enumerate(row) if isinstance(cell, str) and at not in dated)

    def order(row: Row) -> list[tuple[int, Any]]:
        return [(0, cell) if is_number(cell) else (1, str(cell)) for cell in row]

    # Sorted alike, a row's partner is nearly always the next one, so large tables stay quick.
    free: dict[tuple[Any, ...], Grid] = defaultdict(list)
    for row in sorted(rows, key=order, reverse=True):
        free[words(row)].append(row)
    lacking = None
    misses = 0
    for row in sorted(expected, key=order):
        group = free[words(row)]
        for at in reversed(range(len(group))):
            if all(same(cell, other, tolerance) for cell, other in zip(group[at], row, strict=True)):
                del group[at]
                break
        else:
            lacking, misses = lacking or row, misses + 1
            if misses > 20:
                break
    return lacking, [row for group in free.values() for row in group]
