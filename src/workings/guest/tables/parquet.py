"""Reads Parquet. Its typed columns are taken as they are; its text is cleaned like any other."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import Cells
from .grid import Column, Grid, check_size
from .report import Report

_CHUNK_ROWS = 1 << 17


def read_parquet(path: Path) -> Grid:
    import pyarrow.parquet

    report = Report()
    with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:
        schema, length = file.schema_arrow, file.metadata.num_rows
        check_size(length, len(schema))
        table = pa.Table.from_batches(file.iter_batches(_CHUNK_ROWS, use_threads=False), schema)
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        report.steps.add("Spread nested objects over columns named outer.inner.")
        table = table.flatten()
    columns = [
        Column(name, _plain(cells, name, report))
        for name, cells in zip(table.column_names, table.columns, strict=True)
        # pandas stores its row labels under this name. Whole numbers there are only former positions.
        if not (name.startswith("__index_level_") and pa.types.is_integer(cells.type))
    ]
    return Grid(columns, np.arange(1, length + 1, dtype=np.int32), report, named=True)


def _plain(cells: Cells, name: str, report: Report) -> Cells:
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    kind = cells.type
    if pa.types.is_large_string(kind) or pa.types.is_string_view(kind) or pa.types.is_null(kind):
        return cells.cast(pa.string())
    if pa.types.is_date(kind):
        return cells.cast(pa.timestamp("us"))
    if pa.types.is_decimal(kind):
        report.steps.add("read exact decimals as floating-point numbers.", name)
        return cells.cast(pa.string()).cast(pa.float64())
    if pa.types.is_floating(kind):
        cells = cells.cast(pa.float32()) if pa.types.is_float16(kind) else cells
        undefined = pc.is_nan(cells)
        return pc.if_else(undefined, None, cells) if pc.any(undefined).as_py() else cells
    return cells
