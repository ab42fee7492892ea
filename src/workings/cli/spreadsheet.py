"""CSV that a spreadsheet reads as it was meant: text stays text, and numbers stay numbers."""

import csv
import io
import math
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer

from workings.cli.output import safe
from workings.errors import InputError

CsvFlag = Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")]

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


def check_one_format(as_json: bool, as_csv: bool) -> None:
    if as_json and as_csv:
        raise InputError("Choose --json or --csv, not both.")


def print_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """In UTF-8 whatever the locale is, with the mark without which Excel assumes another encoding."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    on_screen = sys.stdout.isatty()
    sys.stdout.write("" if on_screen else "\ufeff")
    # All text is quoted: where the separator is a semicolon, a bare `a;=1` would be two cells.
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow([_cell(name, on_screen) for name in columns])
    writer.writerows([_cell(value, on_screen) for value in row] for row in rows)


def _cell(value: Any, on_screen: bool) -> Any:
    if isinstance(value, int) and abs(value) < 10**_EXACT_DIGITS:
        return int(value)
    if value is None or (isinstance(value, float) and math.isfinite(value)):
        return value
    text = safe(value) if on_screen else str(value).replace("\0", "\ufffd")
    return f"'{text}" if _FORMULA.match(text) or _would_convert(text.strip()) else text


def _would_convert(text: str) -> bool:
    if len(text) > _LONGEST_CONVERTED:
        return text.isdigit()
    return bool(_CONVERTED.fullmatch(text)) and not _ISO_TIME.fullmatch(text)
