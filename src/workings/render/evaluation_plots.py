"""Where the marks of a plot go, in percent of its area from the top left. The templates draw them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from workings.render import evaluation_words as words

_POINTS = 500
_K_LABELS = 8


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    title: str
    low: float = 0.0
    high: float = 0.0


@dataclass(frozen=True)
class Plot:
    title: str
    x_label: str
    ticks: list[tuple[float, str]]
    series: list[list[Point]]


def k_plot(report: words.Data) -> Plot | None:
    """pass@k, then pass^k. None for one trial a task."""
    ks = [rate["k"] for rate in report["pass_at_k"] if rate["value"] is not None]
    if len(ks) < 2:
        return None
    places = {k: round(5 + 90 * (k - 1) / (ks[-1] - 1), 2) for k in ks}
    series = [
        [
            Point(
                places[rate["k"]] + shift,
                _height(rate["value"]),
                f"pass{sign}{rate['k']}: {words.percent(rate['value'])} ({words.interval(rate)})",
                _height(rate["low"]),
                _height(rate["high"]),
            )
            for rate in report[key][: len(ks)]
        ]
        for key, sign, shift in (("pass_at_k", "@", -1), ("pass_all_k", "^", 1))
    ]
    ticks = [(places[k], str(k)) for k in ks[:: math.ceil(len(ks) / _K_LABELS)]]
    return Plot("pass@k and pass^k", "k, the number of trials", ticks, series)


def success_plot(rows: Sequence[Mapping[str, Any]], name: str, label: str) -> Plot | None:
    """Each task's pass rate against its mean of an amount. None where that is unknown or always 0."""
    known = [row for row in rows if row[name] is not None]
    if not any(row[name] for row in known):
        return None
    shown = known[:: math.ceil(len(known) / _POINTS)]
    end = _round_up(max(row[name] for row in known))
    points = []
    for row in shown:
        scored = row["passed"] + row["failed"]
        title = f"{row['task']}: {row['passed']} of {scored} passed, {words.amount(name, row[name])}"
        points.append(Point(round(100 * row[name] / end, 2), _height(row["passed"] / scored), title))
    ticks = [(100 * share, words.amount(name, end * share)) for share in (0.0, 0.5, 1.0)]
    which = "each dot is a task" if len(shown) == len(known) else f"{len(shown):,} of {len(known):,} tasks"
    return Plot(f"Pass rate against {label}", f"mean {label} of a trial; {which}", ticks, [points])


def _height(share: float) -> float:
    return round(100 * (1 - share), 2)


def _round_up(value: float) -> float:
    unit = 10.0 ** math.floor(math.log10(value))
    return next((step * unit for step in (1, 2, 3, 4, 6, 8) if step * unit >= value), 10 * unit)
