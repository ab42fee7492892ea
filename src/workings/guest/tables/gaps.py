"""Fills gaps, which happens only when the user asks."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from .cells import Cells, is_number, is_text
from .grid import Grid
from .report import TableError, counted

_HOW = {
    "zero": "with zero",
    "mean": "with the mean",
    "median": "with the median",
    "forward": "with the value above",
    "interpolate": "on a straight line between their neighbours",
}


def fill_gaps(grid: Grid, fill: str | Mapping[str, str]) -> None:
    """One method for every column that it suits, or a method for each named column."""
    for column in grid.columns:
        method = fill if isinstance(fill, str) else fill.get(column.name)
        gaps = column.cells.null_count
        if method is None or not gaps:
            continue
        if method != "forward" and not is_number(column.cells):
            if isinstance(fill, str):
                continue
            raise TableError(
                f"Column {column.name!r} holds no numbers, so its gaps cannot be filled by {method}."
            )
        column.cells = _filled(column.cells, method)
        if filled := gaps - column.cells.null_count:
            grid.report.steps.add(f"filled {counted(filled, 'gap')} {_HOW[method]}.", column.name)


def _filled(cells: Cells, method: str) -> Cells:
    if method == "forward":
        return pc.fill_null_forward(cells.cast(pa.string()) if is_text(cells) else cells)
    if method == "zero":
        return cells.fill_null(0)
    series = cells.to_pandas()
    if method == "interpolate":
        return pa.chunked_array([pa.array(series.interpolate(limit_area="inside"), from_pandas=True)])
    return pa.chunked_array([pa.array(series.fillna(series.agg(method)), from_pandas=True)])
