"""Picks the sheet that is meant, where a file has several."""

import re

from .cells import is_text
from .cleaning import EmptySheetError, clean
from .grid import Grid, Sheets
from .options import Options
from .report import TableError, quoted

_NOTES_NAME = re.compile(r"notes?|read ?me|info|about|cover|contents|instructions|metadata", re.IGNORECASE)
_NOTES_ROWS = 50


def choose_sheet(sheets: Sheets, options: Options) -> tuple[str | None, Grid]:
    """The wanted sheet, cleaned. By default, the first that is more than a page of notes."""
    if options.sheet is not None:
        name = _find(list(sheets), options.sheet)
        return name, clean(sheets[name](), options)
    notes = None
    for name, read in sheets.items():
        try:
            grid = clean(read(), options)
        except EmptySheetError:
            continue
        if not _is_notes(name, grid):
            return name, grid
        notes = notes or (name, grid)
    if notes is None:
        raise EmptySheetError("It holds no data.")
    return notes


def _is_notes(name: str | None, grid: Grid) -> bool:
    prose = len(grid.columns) == 1 and is_text(grid.columns[0].cells)
    return len(grid) <= _NOTES_ROWS and (prose or not len(grid) or bool(_NOTES_NAME.fullmatch(name or "")))


def _find(names: list[str | None], wanted: str | int) -> str | None:
    if isinstance(wanted, int) and 0 <= wanted < len(names):
        return names[wanted]
    text = str(wanted)
    alike = [name for name in names if name and name.strip().casefold() == text.strip().casefold()]
    if alike:
        return text if text in alike else alike[0]
    listed = quoted((name for name in names if name), 20)
    raise TableError(
        f"There is no sheet {wanted!r}. " + (f"The sheets are {listed}." if listed else "It has none.")
    )
