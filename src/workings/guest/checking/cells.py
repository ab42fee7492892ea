"""Compares two cells. Only what a format forces is forgiven: " west" is not "West", and "$1,200" is not 1200."""

import contextlib
import datetime
import decimal
import math
import re
import unicodedata
from typing import Any

_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,3})?")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?")
_TRUTHS = {"True": True, "TRUE": True, "true": True, "False": False, "FALSE": False, "false": False}


def value_of(cell: Any) -> Any:
    """None, a truth value, a number, a moment or text: the same whichever format held it."""
    if isinstance(cell, str):
        if _NUMBER.fullmatch(cell) and len(cell) < 300:
            return int(cell) if cell.lstrip("+-").isdecimal() else float(cell)
        if _MOMENT.fullmatch(cell):
            with contextlib.suppress(ValueError):
                return value_of(datetime.datetime.fromisoformat(cell.replace("Z", "+00:00")))
        return _TRUTHS.get(cell, unicodedata.normalize("NFC", cell) or None)
    if isinstance(cell, float | decimal.Decimal):
        return None if math.isnan(cell) else float(cell)
    if isinstance(cell, datetime.datetime):
        return cell.astimezone(datetime.timezone.utc).replace(tzinfo=None) if cell.tzinfo else cell  # noqa: UP017
    if isinstance(cell, datetime.date):
        return datetime.datetime(cell.year, cell.month, cell.day)
    return cell if cell is None or isinstance(cell, int) else str(cell)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def same(found: Any, wanted: Any, tolerance: float | None) -> bool:
    if found == wanted:
        return True
    if isinstance(wanted, datetime.datetime) and isinstance(found, int):
        # How pandas writes a date in JSON.
        return found == wanted.replace(tzinfo=datetime.timezone.utc).timestamp() * 1000  # noqa: UP017
    if not (is_number(found) and is_number(wanted)):
        return False
    if isinstance(found, int) and isinstance(wanted, int):
        return bool(abs(found - wanted) <= (tolerance or 0))
    try:
        return math.isclose(found, wanted, rel_tol=1e-9, abs_tol=(tolerance or 0) + 1e-12)
    except OverflowError:
        return False


def shown(value: Any) -> str:
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "empty" if value is None else f"{value!r:.40}"
