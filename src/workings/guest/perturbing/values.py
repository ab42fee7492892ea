"""Changes one value, and keeps its type and the way it is written."""

import datetime
import decimal
import math
import random
import re
from typing import Any

_NUMBER = re.compile(
    r"(?P<before>\s*[-+−(]?(?:[$€£¥₹]|[A-Z]{3} )? ?[-−]?)"
    r"(?P<digits>\d+(?:[.,' \u00a0\u202f]\d+)*|\.\d+)"
    r"(?P<after>(?:[eE][-+]?\d+)?\s?(?:[%$€£¥₹]|[A-Za-z]{1,3})?[-)]?\s*)"
)
_DATES = (
    re.compile(r"\s*(?P<year>\d{4})[-/.]\d\d?(?:[-/.](?P<day>\d\d?))?(?:[T ].*)?"),
    re.compile(r"\s*\d\d?[-/.]\d\d?[-/.](?P<year>\d{4}|\d\d)(?: .*)?"),
    re.compile(r"\s*(?:\d\d?[- ])?[A-Za-z]{3,9}\.?[- ](?:\d\d?,? )?(?P<year>\d{4})"),
)
_LONGEST = 60


def is_date(value: Any) -> bool:
    return isinstance(value, datetime.date) or (isinstance(value, str) and _date_in(value) is not None)


def _date_in(text: str) -> re.Match[str] | None:
    # "2024.5" is a number.
    plain = len(text) > _LONGEST or re.fullmatch(r"\s*\d+\.\d+\s*", text)
    return None if plain else next(filter(None, (form.fullmatch(text) for form in _DATES)), None)


def is_number(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= _LONGEST and bool(_NUMBER.fullmatch(value)) and not is_date(value)
    return (
        isinstance(value, int | float | decimal.Decimal)
        and not isinstance(value, bool)
        and math.isfinite(value)
    )


def as_whole(value: Any) -> int | None:
    if isinstance(value, str):
        return int(value) if re.fullmatch(r"\s*-?\d{1,18}\s*", value) else None
    return int(value) if is_number(value) and value == int(value) else None


def other_number(value: Any, chance: random.Random) -> Any:
    """Larger by a tenth or more, and by its own factor, so that ratios and correlations move too."""
    factor = chance.uniform(1.1, 1.9)
    if isinstance(value, float) and not value.is_integer():
        return value * factor
    if isinstance(value, decimal.Decimal):
        return (value / decimal.Decimal(factor)).quantize(value)  # smaller, since its digits are limited
    if not isinstance(value, str):
        return type(value)(int(value * factor) + (1 if value >= 0 else -1))
    parts = _NUMBER.fullmatch(value)
    assert parts
    written = parts["digits"]
    digits = re.sub(r"\D", "", written)
    new = str(int(int(digits) * factor) + 1)
    if len(new) > len(digits) and re.match(r"\d{3}\D\d{3}(?!\d)", written):
        new = str(int(int(digits) / factor))  # one more digit would need one more separator
    new = new.zfill(len(digits))
    extra, rest = new[: len(new) - len(digits)], iter(new[len(new) - len(digits) :])
    return parts["before"] + extra + re.sub(r"\d", lambda _: next(rest), written) + parts["after"]


def other_date(value: Any, chance: random.Random) -> Any:
    if isinstance(value, datetime.date):
        return value + datetime.timedelta(days=chance.randint(1, 400))
    date = _date_in(value)
    assert date
    part = "day" if date.groupdict().get("day") and chance.random() < 0.5 else "year"
    # Four years on, the 29th of February is still a day.
    new = chance.randint(1, 28) if part == "day" else (int(date["year"]) + 4) % 10 ** len(date["year"])
    return value[: date.start(part)] + str(new).zfill(len(date[part])) + value[date.end(part) :]
