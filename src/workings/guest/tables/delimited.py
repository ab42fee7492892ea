"""Reads CSV and its relatives, block by block.

Arrow parses the blocks whose rows are all alike, which in a big file is nearly all of them. Python's parser
takes the others, since it can keep rows of any length and tell when a quote is out of place.
"""

import csv
import io
import re
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.csv

from .decoding import open_text
from .grid import Grid, GridBuilder
from .options import Options
from .report import Report, TableError
from .separators import guess_separator

FIRST_BLOCK, BLOCK = 1 << 18, 1 << 22
MAX_ROW = 1 << 25
_MAX_FIELD_COUNTS = 100_000
# A last row for each block. If it comes back inside a field, the block ended between two quotes.
_END = "\x1eend"


def read_delimited(path: Path, options: Options) -> Grid:
    report = Report()
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW))
    with open_text(path, options.encoding, report) as file:
        block = _read_block(file, FIRST_BLOCK, report)
        separator = options.separator
        if declared := re.match(r'"?sep=(.)"?[,;]*\n', block, re.IGNORECASE):
            separator = separator or declared[1]
            block = block[declared.end() - 1 :]
            report.steps.add("Skipped the first line, which names the separator.")
        if separator is None:
            separator = guess_separator(block)[0]
            if separator not in (",", None) and not (separator == "\t" and ".tsv" in path.suffixes):
                report.steps.add(f"Split the fields at {separator!r}.")
        # One column is read with a separator that text does not hold.
        parser = _Parser(separator or "\x1f", report)
        while block:
            while not parser.add(block):
                more = _read_block(file, len(block), report)
                if not more or len(block) > MAX_ROW:
                    raise TableError(
                        f"A quote opens in row {parser.open_row} and never closes. "
                        "The file is cut off or damaged."
                    )
                block += more
            block = _read_block(file, BLOCK, report)
    grid = parser.builder.finish(report)
    grid.separator, grid.field_counts = separator, parser.field_counts
    return grid


def _read_block(file: TextIO, size: int, report: Report) -> str:
    block = file.read(size)
    rest = file.readline(MAX_ROW)
    if len(rest) == MAX_ROW:
        raise TableError(f"A line is longer than {MAX_ROW:,} characters, which is the limit.")
    block += rest
    if "\0" in block or "\x1a" in block:
        report.steps.add("Removed NUL and end-of-file characters.")
        block = block.replace("\0", "").replace("\x1a", "")
    return block if block.endswith("\n") or not (block or rest) else block + "\n"


class _Parser:
    def __init__(self, separator: str, report: Report) -> None:
        self.builder = GridBuilder()
        self.field_counts: dict[int, int] = {}
        self.open_row = 0
        self._separator = separator
        self._report = report
        self._width = 0

    def add(self, block: str) -> bool:
        """Take the block's rows, unless it ends inside a quoted field."""
        return self._add_regular(block) or self._add_irregular(block)

    def _add_regular(self, block: str) -> bool:
        separator = self._separator
        if not self._width or separator == " " or not separator.isascii():
            return False
        if '"' in block and (f'{separator} "' in block or '\\"' in block):
            return False
        content = (block + _END + separator * (self._width - 1) + "\n").encode()
        names = [str(position) for position in range(self._width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
                pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return False
        length = table.num_rows - 1
        if length != block.count("\n"):
            return False
        self.builder.add_arrays([column.combine_chunks()[:length] for column in table.columns], length)
        return True

    def _add_irregular(self, block: str) -> bool:
        if self._separator == " ":
            block = re.sub(r"(?m) +$", "", block)
        rows, stray_row = self._split(block + _END)
        if rows[-1] != [_END]:
            self.open_row = self.builder.length + len(rows)
            return False
        del rows[-1]
        if stray_row:
            self._report.warnings.add(
                f"Row {self.builder.length + stray_row} has a quote out of place, so it may be split wrongly "
                "or have swallowed the rows after it."
            )
        if len(self.field_counts) < _MAX_FIELD_COUNTS:
            first = self.builder.length + 1
            self.field_counts |= {n: len(row) for n, row in enumerate(rows, first) if len(row) != self._width}
        self.builder.add_text(rows)
        self._width = self._width or max(map(len, rows[-20:]))
        return True

    def _split(self, text: str) -> tuple[list[list[str]], int | None]:
        """The rows, and the number of the first one that breaks the rules of quoting."""
        dialect: dict[str, Any] = {"delimiter": self._separator, "skipinitialspace": True}
        # Space after a closing quote is harmless, but the strict parser stops at it.
        checked = re.sub(f'" +(?=[{re.escape(self._separator)}\n])', '"', text) if '" ' in text else text
        stray_row = None
        for escape in (None, "\\") if '\\"' in text else (None,):
            rows: list[list[str]] = []
            try:
                rows.extend(csv.reader(io.StringIO(checked), strict=True, escapechar=escape, **dialect))
            except csv.Error:
                stray_row = stray_row or len(rows) + 1
                continue
            if escape:
                self._report.steps.add('Read \\" as a quote inside a field.')
            if checked != text:
                rows = list(csv.reader(io.StringIO(text), escapechar=escape, **dialect))
            return rows, None
        return list(csv.reader(io.StringIO(text), **dialect)), stray_row
