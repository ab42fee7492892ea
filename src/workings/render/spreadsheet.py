"""CSV that a spreadsheet reads as it was meant: text stays text, and numbers stay numbers."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TextIO

UTF8_MARK = "\ufeff"
"""Without this at the start, Excel assumes another encoding."""

_EXACT_DIGITS = 15
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_FORMULA = re.compile(r"[\t\r\n']|\s*[=+@＝＋－＠-]")
# Text that would become a number, a date, a truth value or an error.
_CONVERTED = re.compile(
    r"[($€£¥ ]{0,3}[.,]?\d[\d.,:/ -]*(?:e[+-]?\d+)?[%)$€£ ]{0,3}(?:[ap]m)?|true|false|#[a-z/0]+[!?]?"
    rf"|{_MONTH}[ /-]?\d[\d, /-]*|\d\d?[ /-]?{_MONTH}[\d /-]*",
    re.IGNORECASE,
)
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d(?: \d\d:\d\d(?::\d\d(?:\.\d+)?)?)?")
_LONGEST_CONVERTED = 400


def write_csv(
    out: TextIO, columns: Sequence[str], rows: Iterable[Sequence[Any]], as_text: Callable[[Any], str] = str
) -> None:
    # All text is quoted: where the separator is a semicolon, a bare `a;=1` would be two cells.
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow([_cell(name, as_text) for name in columns])
    writer.writerows([_cell(value, as_text) for value in row] for row in rows)


def _cell(value: Any, as_text: Callable[[Any], str]) -> Any:
    if isinstance(value, int) and abs(value) < 10**_EXACT_DIGITS:
        return int(value)
    if value is None or (isinstance(value, float) and math.isfinite(value)):
        return value
    text = as_text(value).replace("\0", "\ufffd")
    return f"'{text}" if _FORMULA.match(text) or _would_convert(text.strip()) else text


def _would_convert(text: str) -> bool:
    if len(text) > _LONGEST_CONVERTED:
        return text.isdigit()
    return bool(_CONVERTED.fullmatch(text)) and not _ISO_TIME.fullmatch(text)
