"""What a list of traces can be narrowed by."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from workings.errors import InputError
from workings.records.run import STATUSES

_AGE = re.compile(r"(\d+(?:\.\d+)?) ?([smhdw])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_LATEST_SECOND = (1 << 63) // 10**9 - 1  # the store keeps nanoseconds in 64 bits


def checked_status(status: str | None) -> str | None:
    if status is not None and status not in STATUSES:
        raise InputError(f"There is no status {status!r:.80}. Choose from {', '.join(STATUSES)}.")
    return status


def seconds_of(age: str) -> float | None:
    """Of `30m`, `2h` and the like."""
    found = _AGE.fullmatch(age.strip())
    return float(found[1]) * _SECONDS[found[2]] if found else None


def moment_of(text: str | None, flag: str, zone: tzinfo | None = None) -> int | None:
    """Nanoseconds since 1970 for an age or an ISO time, which is in `zone`, or local, unless it names one."""
    if text is None:
        return None
    try:
        if (age := seconds_of(text)) is not None:
            moment = datetime.now(UTC) - timedelta(seconds=age)
        else:
            moment = datetime.fromisoformat(text.strip())
            moment = moment.replace(tzinfo=moment.tzinfo or zone)
        return round(min(max(moment.timestamp(), 0), _LATEST_SECOND) * 1e6) * 1000
    except (ValueError, OverflowError, OSError):
        raise InputError(
            f"{flag} must be an age (30m, 2h, 7d) or a time (2025-03-01, 2025-03-01T14:00), not {text!r:.80}."
        ) from None
