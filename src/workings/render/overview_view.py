"""The overview in words and shapes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import urlencode

from workings.evals.statistics import Estimate
from workings.render.evaluation_words import percent
from workings.render.words import dollars, duration
from workings.text import iso_time
from workings.watching.overview import Change, Figures, Overview

TITLES = {
    "flagged": "Flagged",
    "cautioned": "With a caution",
    "failed": "Failed",
    "finding": "With a finding",
    "seconds": "Mean time",
    "cost": "Mean cost",
}
TIMES = {"24h": "Last 24 hours", "7d": "Last 7 days", "30d": "Last 30 days", "90d": "Last 90 days"}
_CLAIMS = {
    "unsupported": "A claim that no step backs",
    "hardcoded": "A figure that was typed into the code",
    "misplaced": "A figure of something else",
    "failed": "A claim that rests on a failed step",
}
_CAUSES = {
    "caution": "Caution: {}",
    "status": "The run ended as {}",
    "error": "The error {}",
    "rule": "The rule {}",
}


@dataclass(frozen=True)
class Bar:
    x: float
    width: float
    height: float
    """All three are in percent of the plot."""
    words: str
    link: str


@dataclass(frozen=True)
class Chart:
    title: str
    tone: str
    top: str
    bars: list[Bar]


def cause_in_words(cause: str) -> str:
    kind, _, name = cause.partition(":")
    if kind == "claim":
        return _CLAIMS.get(name, name)
    return _CAUSES[kind].format(name.replace("_", " ") if kind in ("caution", "status") else name)


def amount(measure: str, value: float) -> str:
    return (
        duration(value) if measure == "seconds" else dollars(value) if measure == "cost" else percent(value)
    )


def with_interval(measure: str, estimate: Estimate) -> tuple[str, str]:
    if not math.isfinite(estimate.low):
        return amount(measure, estimate.value), "too few runs for an interval"
    bounds = (amount(measure, max(each, 0)) for each in (estimate.low, estimate.high))
    return amount(measure, estimate.value), " to ".join(bounds)


def difference_in_words(change: Change) -> tuple[str, str]:
    found, is_amount = change.difference, change.measure in ("seconds", "cost")

    def signed(value: float) -> str:
        size = amount(change.measure, abs(value)) if is_amount else f"{abs(value) * 100:.1f}"
        return "0" if size in ("<1 ms", "0 ms", "$0.00") else f"{'−' if value < 0 else '+'}{size}"

    interval = f"{signed(found.low)} to {signed(found.high)}" if math.isfinite(found.low) else ""
    return signed(found.value) + ("" if is_amount else " points"), interval


class OverviewView:
    def __init__(self, overview: Overview) -> None:
        self._overview = overview

    def link(self, group: str | None = None, start: int | None = None, **fields: str) -> str:
        """To the runs of the whole time or of one period, and of all groups or of one."""
        overview = self._overview
        fields["since"] = iso_time(overview.since if start is None else start)
        if start is not None:
            fields["until"] = iso_time(start + overview.length)
        if overview.environment:
            fields["environment"] = overview.environment
        if group is not None and overview.by in ("user", "service"):
            fields["tag"] = f"{overview.by}={group}"
        elif group is not None:
            fields[overview.by] = group
        return f"/traces?{urlencode(fields, errors='replace')}"

    def period(self, start: int) -> str:
        when = datetime.fromtimestamp(start // 10**9, UTC)
        return f"{when.day} {when:%b}" + (f", {when:%H:%M}" if self._overview.period == "hour" else "")

    def charts(self) -> list[Chart]:
        def share(outcome: str) -> Callable[[Figures], float | None]:
            return lambda figures: figures.count(outcome) / figures.runs

        return [
            self._chart("Runs", "given", lambda figures: figures.runs, "{:,.0f}".format),
            self._chart("Flagged", "flagged", share("flagged"), percent, cause="flagged"),
            self._chart("With a caution", "cautioned", share("cautioned"), percent, cause="cautioned"),
            self._chart("Failed", "flagged", share("failed"), percent, cause="failed"),
            self._chart("Median time", "", lambda figures: figures.seconds_at(0.5), duration, sort="slowest"),
            self._chart("Cost", "", lambda figures: figures.total("cost"), dollars, sort="costliest"),
        ]

    def _chart(
        self,
        title: str,
        tone: str,
        read: Callable[[Figures], float | None],
        in_words: Callable[[float], str],
        **fields: str,
    ) -> Chart:
        over_time = self._overview.over_time
        values = {
            start: value
            for start, each in over_time.items()
            if each.runs and (value := read(each)) is not None
        }
        top, width = max(values.values(), default=0), 100 / len(over_time)
        bars = [
            Bar(
                round((at + 0.1) * width, 2),
                round(0.8 * width, 2),
                values[start] and round(max(100 * values[start] / top, 1.5), 1),
                f"{self.period(start)}: {in_words(values[start])}",
                self.link(None, start, **fields),
            )
            for at, start in enumerate(over_time)
            if start in values
        ]
        return Chart(title, tone, in_words(top) if values else "not recorded", bars)
