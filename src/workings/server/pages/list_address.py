"""The state of the list of traces, which is all in its address."""

import contextlib
import math
import re
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from starlette.datastructures import QueryParams

from workings.errors import InputError
from workings.store.listing import Order
from workings.trace.filters import checked_status, moment_of

ORDERS: tuple[Order, ...] = ("newest", "oldest", "slowest", "costliest")
PERIODS = {
    "1h": "Last hour",
    "today": "Today",
    "yesterday": "Yesterday",
    "24h": "Last 24 hours",
    "7d": "Last 7 days",
    "30d": "Last 30 days",
}
BOUNDS = {
    "min_cost": "Cost from ($)",
    "max_cost": "Cost up to ($)",
    "min_seconds": "Seconds from",
    "max_seconds": "Seconds up to",
}
MOST_SELECTED = 100
TRIAL_RESULTS = ("failed", "error", "passed")
_NAMED = ("version", "environment", "session", "cause", "trial")
_FILTERS = ("q", "status", "model", "tag", *_NAMED, "flagged", "when", "since", "until", *BOUNDS, "only")
_LONGEST, _MOST_WORDS, _LARGEST = 200, 12, 1e9


class Address:
    """Holds the fields as they were typed, so that a form with a mistake can show them again."""

    def __init__(self, query: QueryParams) -> None:
        self.fields = {name: query.get(name, "").strip() for name in (*_FILTERS, "sort", "tz", "after")}
        self.selected = list(dict.fromkeys(query.getlist("pick")))
        self.zone = _zone(self.fields["tz"])

    @property
    def narrows(self) -> bool:
        return any(self.fields[name] for name in _FILTERS)

    def link(self, picks: bool = True, /, **changes: str) -> str:
        """To the first page, unless `after` is given."""
        fields = [pair for pair in (self.fields | {"after": ""} | changes).items() if pair[1]]
        picked = [("pick", trace_id) for trace_id in self.selected[:MOST_SELECTED] if picks]
        return f"/traces?{urlencode([*fields, *picked], errors='replace')}".rstrip("?")

    def cleared(self) -> str:
        return self.link(**dict.fromkeys(_FILTERS, ""))

    def selection(self) -> list[str]:
        if len(self.selected) > MOST_SELECTED:
            raise InputError(f"At most {MOST_SELECTED} runs can be selected, not {len(self.selected):,}.")
        return self.selected

    def local_time(self, name: str) -> str:
        """`since` or `until`, as a field for a date and time takes it."""
        with contextlib.suppress(InputError):
            if (moment := self._moment(name)) is not None:
                when = datetime.fromtimestamp(moment // 10**9, self.zone or UTC)
                return f"{when:%Y-%m-%dT%H:%M:%S}".removesuffix(":00")
        return ""

    def listing(self) -> dict[str, Any]:
        """The arguments of `Traces.list`."""
        fields, selection = self.fields, self.selection()
        if any(len(value) > _LONGEST for value in fields.values()) or len(fields["q"].split()) > _MOST_WORDS:
            raise InputError(
                f"A search takes {_MOST_WORDS} words at most, and a field {_LONGEST} characters."
            )
        if fields["sort"] not in ("", *ORDERS):
            raise InputError(f"There is no order {fields['sort']!r}. Choose from {', '.join(ORDERS)}.")
        if fields["flagged"] not in ("", "yes", "no"):
            raise InputError(f"Flagged must be yes or no, not {fields['flagged']!r}.")
        if fields["trial"] not in ("", *TRIAL_RESULTS):
            raise InputError(
                f"A trial's result is one of {', '.join(TRIAL_RESULTS)}, not {fields['trial']!r}."
            )
        bounds = {name: self._number(name) for name in BOUNDS}
        for figure in ("cost", "seconds"):
            _check_range(bounds[f"min_{figure}"], bounds[f"max_{figure}"], figure)
        _check_range(self._moment("since"), self._moment("until"), "dates")
        starts, ends = zip(self._period(), (self._moment("since"), self._moment("until")), strict=True)
        return bounds | {
            "text": fields["q"],
            "status": checked_status(fields["status"] or None),
            "model": fields["model"] or None,
            "tags": [
                tag
                for tag in (fields["tag"], fields["environment"] and f"environment={fields['environment']}")
                if tag
            ],
            "revision": fields["version"] or None,
            "conversation_id": fields["session"] or None,
            "cause": fields["cause"] or None,
            "trial": fields["trial"] or None,
            "reviewed": True,
            "flagged": fields["flagged"] == "yes",
            "unflagged": fields["flagged"] == "no",
            "since": max((start for start in starts if start is not None), default=None),
            "until": min((end for end in ends if end is not None), default=None),
            "ids": selection if fields["only"] else None,
            "order": fields["sort"] or "newest",
            "after": fields["after"] or None,
        }

    def _moment(self, name: str) -> int | None:
        label = {"since": "The start", "until": "The end", "when": "A period other than today or yesterday"}
        return moment_of(self.fields[name] or None, label[name], self.zone or UTC)

    def _period(self) -> tuple[int | None, int | None]:
        if (back := {"today": 0, "yesterday": 1}.get(self.fields["when"])) is None:
            return self._moment("when"), None
        zone = self.zone or UTC
        day = datetime.now(zone).date() - timedelta(back)
        return moment_of(str(day), "", zone), moment_of(str(day + timedelta(1)), "", zone)

    def _number(self, name: str) -> float | None:
        if not (text := self.fields[name]):
            return None
        try:
            number = float(text.removeprefix("$"))
        except ValueError:
            number = math.nan
        if not 0 <= number <= _LARGEST:
            raise InputError(f"“{BOUNDS[name]}” must be a number from 0 to {_LARGEST:,.0f}, not {text!r}.")
        return number


def _check_range(least: float | None, most: float | None, what: str) -> None:
    if least is not None and most is not None and least > most:
        raise InputError(f"The range of {what} ends before it starts.")


def _zone(name: str) -> tzinfo | None:
    """By name, or as `+05:30`. None if this machine does not know it."""
    with contextlib.suppress(KeyError, ValueError, OSError):
        if re.fullmatch(r"[+-]\d\d:\d\d", name):
            return datetime.strptime(name, "%z").tzinfo
        return ZoneInfo(name) if name not in ("", "UTC") else UTC
    return None
