"""Where the marks of a plot go, in percent of its area from the top left. The templates draw them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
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
    label: str = ""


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
    which = "each dot is a task" if len(shown) == len(known) else f"{len(shown):,} of {len(known):,} tasks"
    return Plot(
        f"Pass rate against {label}", f"mean {label} of a trial; {which}", _ticks(name, end), [points]
    )


def suite_plots(reports: Mapping[int, words.Data]) -> Iterator[Plot]:
    """Success against cost for each suite's evaluations, labelled by their keys. Suites are never mixed.

    An unknown cost is not drawn as 0. Tokens or time then stand in, so that each evaluation is in a plot.
    """
    suites: dict[str, dict[int, words.Data]] = defaultdict(dict)
    for number, report in reports.items():
        if report["pass_at_1"] is not None:
            suites[report["suite"]][number] = report
    for suite, some in suites.items():
        reason = ""
        for name, label in (("cost", "cost"), ("tokens", "tokens"), ("seconds", "time")):
            amounts = {n: mean for n, each in some.items() if (mean := _a_trial(each, name)) is not None}
            unknown = len(some) - len(amounts)
            if len(amounts) > 1 and any(amounts.values()):
                end = _round_up(max(amounts.values()))
                points = [_evaluation_point(n, some[n], name, mean, end) for n, mean in amounts.items()]
                left_out = f" Left out as unknown: {unknown} of {len(some)}." if unknown else ""
                caption = f"{'Median' if name == 'seconds' else 'Mean'} {label} of a trial.{left_out}{reason}"
                yield Plot(
                    f"{suite}: success against {label}", caption, _ticks(name, end), [_legible(points)]
                )
                if not unknown:
                    break
            if name == "cost":
                reason = f" Cost is unknown for {unknown} of {len(some)}." if unknown else " Each cost $0."


def _a_trial(report: words.Data, name: str) -> float | None:
    if name == "seconds":
        median: float | None = report["latency"]["median"]
        return median
    total = report["cost"]["total"] if name == "cost" else words.total_tokens(report)
    return None if total is None else float(total / (report["trials"] - report["skipped"]))


def _evaluation_point(number: int, report: words.Data, name: str, amount: float, end: float) -> Point:
    rate = report["success"]
    score = f"{words.percent(rate['value'])} ({words.interval(rate)})"
    title = f"{number}. {words.agent_label(report)}: {score}, {words.amount(name, amount)}"
    value, low, high = (_height(rate[key]) for key in ("value", "low", "high"))
    return Point(round(100 * amount / end, 2), value, title, low, high, str(number))


def _legible(points: list[Point]) -> list[Point]:
    """Points that nearly coincide share one label."""
    groups: list[list[Point]] = []
    for point in points:
        near = next((g for g in groups if abs(g[0].x - point.x) < 3 and abs(g[0].y - point.y) < 7), None)
        if near is None:
            groups.append(near := [])
        near.append(point)
    return [
        replace(point, label="" if at else ", ".join(each.label for each in group))
        for group in groups
        for at, point in enumerate(group)
    ]


def _ticks(name: str, end: float) -> list[tuple[float, str]]:
    return [(100 * share, words.amount(name, end * share)) for share in (0.0, 0.5, 1.0)]


def _height(share: float) -> float:
    return round(100 * (1 - share), 2)


def _round_up(value: float) -> float:
    unit = 10.0 ** math.floor(math.log10(value))
    return next((step * unit for step in (1, 2, 3, 4, 6, 8) if step * unit >= value), 10 * unit)
