"""How an owner's runs have gone: over time, by group, and one group against another."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from workings.errors import InputError
from workings.evals.statistics import Estimate, Z, wilson
from workings.store import Store
from workings.store.tallies import PERIODS, RUNS, Sums
from workings.text import iso_time
from workings.watching.shares import DIMENSIONS, OUTCOMES, STEPS_A_DOUBLING

SPANS = {"24h": ("hour", 24), "7d": ("day", 7), "30d": ("day", 30), "90d": ("day", 90)}
"""Each is so many periods, with the one that is under way."""
_MOST_GROUPS, _MOST_CAUSES = 20, 12
_FEWEST_FOR_A_MEAN = 10


class Figures:
    """Of some runs."""

    def __init__(self, parts: Iterable[Sums] = ()) -> None:
        self._sums: dict[str, float] = defaultdict(int)
        for part in parts:
            for name, amount in part.items():
                self._sums[name] += amount
        self.runs = self.count(RUNS)

    def count(self, name: str) -> int:
        return round(self._sums.get(name, 0))

    def share(self, outcome: str) -> Estimate | None:
        """That of `finding` is among the runs that were graded."""
        among = self.count("graded") if outcome == "finding" else self.runs
        return wilson(self.count(outcome) / among, among) if among else None

    def total(self, amount: str) -> float | None:
        """Of `cost` or `seconds`, where it is known."""
        return self._sums[f"{amount}:sum"] if self.count(f"{amount}:count") else None

    def mean(self, amount: str) -> Estimate | None:
        """Of only a few runs, its interval is unbounded."""
        if not (count := self.count(f"{amount}:count")):
            return None
        mean = self._sums[f"{amount}:sum"] / count
        if count < _FEWEST_FOR_A_MEAN:
            return Estimate(mean, -math.inf, math.inf)
        variance = max(self._sums[f"{amount}:squares"] / count - mean**2, 0) / (count - 1)
        half = (Z + (Z**3 + Z) / (4 * (count - 1))) * math.sqrt(variance)  # Student's t, to first order
        return Estimate(mean, mean - half, mean + half)

    def seconds_at(self, quantile: float) -> float | None:
        """To within 5%."""
        bins = sorted((int(name[5:]), n) for name, n in self._sums.items() if name.startswith("took:"))
        left = quantile * sum(count for _, count in bins)
        for step, count in bins:
            if (left := left - count) <= 0:
                return float(2 ** (step / STEPS_A_DOUBLING))
        return None

    @property
    def causes(self) -> list[tuple[str, int]]:
        """The commonest first."""
        kinds = ("claim:", "caution:", "status:", "error:", "rule:")
        return Counter(
            {name: self.count(name) for name in sorted(self._sums) if name.startswith(kinds)}
        ).most_common(_MOST_CAUSES)

    def to_json(self) -> dict[str, Any]:
        counts = {
            name: self.count(name) for name in (RUNS, "graded", *OUTCOMES, "input_tokens", "output_tokens")
        }
        times = {"median_seconds": self.seconds_at(0.5), "p95_seconds": self.seconds_at(0.95)}
        return counts | times | {"cost": self.total("cost"), "runs_with_cost": self.count("cost:count")}


@dataclass(frozen=True)
class Change:
    measure: str
    a: Estimate
    b: Estimate

    @property
    def difference(self) -> Estimate:
        """From the two intervals, by the square-and-add method (Newcombe 1998)."""
        a, b, value = self.a, self.b, self.b.value - self.a.value
        below, above = (
            math.hypot(b.value - b.low, a.high - a.value),
            math.hypot(b.high - b.value, a.value - a.low),
        )
        return Estimate(value, value - below, value + above)

    @property
    def verdict(self) -> str:
        """Less is better, of every measure."""
        change = self.difference
        return "worse" if change.low > 1e-12 else "better" if change.high < -1e-12 else "no difference shown"

    def to_json(self) -> dict[str, Any]:
        parts = {"a": self.a, "b": self.b, "difference": self.difference}
        known = {
            side: {name: _if_finite(getattr(each, name)) for name in ("value", "low", "high")}
            for side, each in parts.items()
        }
        return {"measure": self.measure, **known, "verdict": self.verdict}


class Overview:
    def __init__(
        self, store: Store, span: str = "7d", by: str = "version", environment: str | None = None
    ) -> None:
        if span not in SPANS:
            raise InputError(f"The time must be one of {', '.join(SPANS)}, not {span!r:.80}.")
        if by not in DIMENSIONS:
            raise InputError(f"Runs can be grouped by {', '.join(DIMENSIONS)}, not by {by!r:.80}.")
        self.span, self.by, self.environment = span, by, environment
        self.period, count = SPANS[span]
        self.length = PERIODS[self.period]
        self.since = (time.time_ns() // self.length - count + 1) * self.length

        everywhere = store.tallies.read("", self.period, self.since)
        self.environments = sorted({row.environment for row in everywhere} - {""})
        rows = [row for row in everywhere if environment in (None, row.environment)]
        self.whole = Figures(row.sums for row in rows)
        by_time, by_value, self._first_seen = defaultdict(list), defaultdict(list), dict[str, int]()
        for row in rows:
            by_time[row.start].append(row.sums)
        starts = range(self.since, self.since + count * self.length, self.length)
        self.over_time = {start: Figures(by_time[start]) for start in starts}
        for row in store.tallies.read(by, self.period, self.since, environment):
            by_value[row.value].append(row.sums)
            self._first_seen[row.value] = min(row.start, self._first_seen.get(row.value, row.start))
        self._by_value = by_value
        largest = sorted(by_value, key=lambda value: (-sum(each[RUNS] for each in by_value[value]), value))
        self.more_groups = max(0, len(largest) - _MOST_GROUPS)
        newest_first = sorted(
            largest[:_MOST_GROUPS], key=lambda value: (self._first_seen[value], value), reverse=True
        )
        shown = newest_first if by == "version" else largest[:_MOST_GROUPS]
        self.groups = {value: Figures(by_value[value]) for value in shown}

    def compare(self, a: str, b: str) -> list[Change]:
        for value in (a, b):
            if value not in self._by_value:
                raise InputError(f"No run of this time has the {self.by} {value!r:.80}.")
        one, other = (Figures(self._by_value[value]) for value in (a, b))
        pairs = [(name, one.share(name), other.share(name)) for name in OUTCOMES]
        pairs += [(name, one.mean(name), other.mean(name)) for name in ("seconds", "cost")]
        return [Change(name, first, second) for name, first, second in pairs if first and second]

    def to_json(self) -> dict[str, Any]:
        return self.whole.to_json() | {
            "since": iso_time(self.since),
            "causes": dict(self.whole.causes),
            "over_time": [
                {"start": iso_time(start)} | each.to_json() for start, each in self.over_time.items()
            ],
            "groups": [{self.by: value} | each.to_json() for value, each in self.groups.items()],
            "more_groups": self.more_groups,
        }


def _if_finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
