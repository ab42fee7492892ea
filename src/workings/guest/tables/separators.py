"""Works out what separates the fields of a text file."""

import csv
import io
import re
from collections import Counter
from itertools import islice

_CANDIDATES = "\t;|,"
_SAMPLE_ROWS = 200
_COMMA_NUMBER = re.compile(r"[-+]?\d[\d.]*(,\d+)+")


def guess_separator(text: str) -> tuple[str | None, float]:
    """The separator, or None for one column, and the part of the rows that it splits evenly."""
    lines = [line.strip() for line in text.split("\n", _SAMPLE_ROWS)[:_SAMPLE_ROWS] if line.strip()]
    if _is_one_column_of_numbers(lines):
        return None, 1.0
    scores = {separator: _evenness(text, separator) for separator in _CANDIDATES}
    # Ties go to the rarer character: commas also come evenly in decimals, names and addresses.
    best = max(scores, key=lambda separator: scores[separator])
    if scores[best][0] > 0.3:
        return best, scores[best][0]
    if _is_spaced_numbers(lines):
        return " ", 1.0
    return None, 0.0


def _evenness(text: str, separator: str) -> tuple[float, bool]:
    """How many rows have the usual number of fields, and whether the fields look whole."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = [row for row in islice(reader, _SAMPLE_ROWS) if any(map(str.strip, row))]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0.0, False
    width = max(widths, key=lambda width: (widths[width], width))
    # Rows that are a little off still speak for it: some programs leave out trailing empty fields.
    fitting = widths[width] + 0.5 * (widths.total() - widths[width])
    return fitting / len(rows), not any(field.count('"') % 2 for row in rows for field in row)


def _is_one_column_of_numbers(lines: list[str]) -> bool:
    """A one-word header above 12,5 and 7,25."""
    if len(lines) < 2 or any(separator in lines[0] for separator in _CANDIDATES):
        return False
    return all(_COMMA_NUMBER.fullmatch(line) or line.lstrip("-").isdigit() for line in lines[1:])


def _is_spaced_numbers(lines: list[str]) -> bool:
    """Spaces also part the words of one column, so they count only between numbers."""
    rows = [line.split() for line in lines if not line.startswith("#")]
    if len(rows) < 3 or len({len(row) for row in rows}) > 1 or len(rows[0]) < 2:
        return False
    return all(re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", row[-1]) for row in rows[1:])
