"""The steps from a sheet's raw cells to a clean table, in order."""

import unicodedata
from collections.abc import Iterator

import pyarrow as pa

from . import rows
from .cells import is_text
from .columns import Typist
from .gaps import fill_gaps
from .grid import Grid
from .header import take_header
from .options import Options
from .report import TableError, quoted
from .text import tidy
from .totals import handle_totals
from .workbooks import Sheets


class EmptySheetError(TableError):
    """There is not one value in it."""


def clean(grid: Grid, options: Options) -> Grid:
    tidying = {}
    for column in grid.columns:
        if is_text(column.cells):
            column.cells, tidying[id(column)] = tidy(column.cells)
        column.name = unicodedata.normalize("NFC", column.name)
    if not grid.columns or (not grid.named and rows.empty_rows(grid).all()):
        raise EmptySheetError("It holds no data.")
    if not grid.named:
        header_row = take_header(grid, options)
        rows.drop_empty_rows(grid)
        rows.drop_repeated_headers(grid)
        if options.notes != "keep":
            rows.drop_notes(grid)
        rows.check_lengths(grid, header_row)
    rows.name_columns(grid)
    options.check_columns([column.name for column in grid.columns])
    handle_totals(grid, options)
    typist = Typist(grid, options)
    for column in grid.columns:
        for step in tidying.get(id(column), ()):
            grid.report.steps.add(step, column.name)
        typist.settle(column)
        if len(grid) > 100_000:
            pa.default_memory_pool().release_unused()
    if options.fill:
        fill_gaps(grid, options.fill)
    if not len(grid):
        grid.report.warnings.add("The table has a header but no rows of data.")
    return grid


def in_order(sheets: Sheets, wanted: str | int | None) -> Iterator[str | None]:
    """The names of the sheets, the wanted one first."""
    names = list(sheets)
    if wanted is not None:
        first = _find_sheet(names, wanted)
        names.remove(first)
        yield first
    yield from names


def _find_sheet(names: list[str | None], wanted: str | int) -> str | None:
    if isinstance(wanted, int) and 0 <= wanted < len(names):
        return names[wanted]
    text = str(wanted)
    alike = [name for name in names if name and name.strip().casefold() == text.strip().casefold()]
    if alike:
        return text if text in alike else alike[0]
    listed = quoted((name for name in names if name), 20)
    raise TableError(
        f"There is no sheet {wanted!r}. " + (f"The sheets are {listed}." if listed else "The file has none.")
    )
