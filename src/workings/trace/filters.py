"""What a list of traces can be narrowed by."""

import re
from datetime import UTC, datetime, timedelta

from workings.errors import InputError

_AGE = re.compile(r"(\d+(?:\.\d+)?) ?([smhdw])")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_LATEST_SECOND = (1 << 63) // 10**9 - 1  # the store keeps nanoseconds in 64 bits
STATUSES = (
    "answered",
    "needs_input",
    "out_of_budget",
    "cancelled",
    "failed",
    "running",
    "died",
    "ok",
    "error",
)


def moment_of(text: str | None, flag: str) -> int | None:
    """Nanoseconds since 1970 for an age or an ISO time, which is local unless it names its zone."""
    if text is None:
        return None
    try:
        if age := _AGE.fullmatch(text.strip()):
            moment = datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: float(age[1])})
        else:
            moment = datetime.fromisoformat(text.strip())
        return round(min(max(moment.timestamp(), 0), _LATEST_SECOND) * 1e6) * 1000
    except (ValueError, OverflowError, OSError):
        raise InputError(
            f"{flag} must be an age (30m, 2h, 7d) or a time (2025-03-01, 2025-03-01T14:00), not {text!r}."
        ) from None
