"""Reads the sheets of Excel workbooks, new and old."""

import contextlib
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from .decoding import check_unpacked
from .grid import Grid, GridBuilder, Sheets
from .report import Report, TableError

_BATCH_ROWS = 2000
_MAX_ROWS = 1 << 20  # Excel's own limit
_UNCOMPUTED = re.compile(rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')
_PADDED = re.compile("00+")


@contextlib.contextmanager
def open_xlsx(path: Path) -> Iterator[Sheets]:
    import openpyxl

    # Opened here, since openpyxl judges a path by its ending. Its warnings are about styles, not data.
    with path.open("rb") as file, zipfile.ZipFile(path) as archive, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")
        check_unpacked(sum(member.file_size for member in archive.infolist()), path.stat().st_size)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        sheets = sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
        yield {sheet.title: partial(_read_xlsx_sheet, sheet, archive) for sheet in sheets}


@contextlib.contextmanager
def open_xls(path: Path) -> Iterator[Sheets]:
    import xlrd

    with xlrd.open_workbook(path, formatting_info=True, logfile=io.StringIO()) as book:
        sheets = sorted(book.sheets(), key=lambda sheet: sheet.visibility != 0)
        yield {sheet.name: partial(_read_xls_sheet, sheet) for sheet in sheets}


def _read_xlsx_sheet(sheet: Any, archive: zipfile.ZipFile) -> Grid:
    # The size that a sheet declares is often wrong, in either direction.
    sheet.reset_dimensions()
    rows = ([_xlsx_value(cell) for cell in row] for row in sheet.iter_rows())
    grid = _build(rows, hidden=sheet.sheet_state != "visible")
    _check_markup(archive, sheet._worksheet_path, grid.report)
    return grid


def _xlsx_value(cell: Any) -> Any:
    value = cell.value
    return _as_shown(value, cell.number_format) if type(value) is int else value


def _as_shown(number: float, number_format: str | None) -> Any:
    """An id stored as 42 with the format 00000 is 00042 to the person who made the sheet."""
    if number_format and _PADDED.fullmatch(number_format) and number == int(number):
        return str(int(number)).zfill(len(number_format))
    return number


def _check_markup(archive: zipfile.ZipFile, member: str, report: Report) -> None:
    """Name what openpyxl's streaming reader passes over."""
    uncomputed = None
    with archive.open(member) as markup:
        tail = b""
        while block := markup.read(1 << 20):
            block, tail = tail + block, block[-1000:]
            uncomputed = uncomputed or (_UNCOMPUTED.search(block) if b"<f" in block else None)
            _note_layout(report, b"<mergeCell " in block, bool(re.search(rb' hidden="(1|true)"', block)))
    if uncomputed:
        report.warnings.add(
            f"Formulas such as that in {uncomputed[1].decode()} have no saved result, so they are gaps. "
            "Open the workbook in a spreadsheet program and save it."
        )


def _note_layout(report: Report, merged: bool, hidden: bool) -> None:
    if merged:
        report.steps.add("Read each merged cell's value into its first cell only.")
    if hidden:
        report.steps.add("Read hidden rows and columns like the others.")


def _read_xls_sheet(sheet: Any) -> Grid:
    import xlrd

    book = sheet.book

    def value_of(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return moment.time() if cell.value < 1 else moment
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code.get(cell.value, "#N/A")
        if cell.ctype == xlrd.XL_CELL_NUMBER:
            shown = book.format_map.get(book.xf_list[cell.xf_index].format_key)
            return _as_shown(cell.value, shown and shown.format_str)
        return cell.value or None

    grid = _build(
        ([value_of(cell) for cell in row] for row in sheet.get_rows()), hidden=sheet.visibility != 0
    )
    lines = (*sheet.rowinfo_map.values(), *sheet.colinfo_map.values())
    _note_layout(grid.report, bool(sheet.merged_cells), any(line.hidden for line in lines))
    return grid


def _build(rows: Iterable[list[Any]], hidden: bool) -> Grid:
    builder, report = GridBuilder(), Report()
    trimmed = map(_without_trailing_gaps, rows)
    while batch := list(islice(trimmed, _BATCH_ROWS)):
        builder.add_values(batch)
        if builder.length > _MAX_ROWS:
            raise TableError(f"The sheet has more rows than Excel's {_MAX_ROWS:,}, so it is damaged.")
    if hidden:
        report.warnings.add("This sheet is hidden in the workbook.")
    return builder.finish(report)


def _without_trailing_gaps(row: list[Any]) -> list[Any]:
    while row and row[-1] is None:
        row.pop()
    return row
