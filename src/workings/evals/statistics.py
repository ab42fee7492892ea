"""Estimates with 95% intervals. The task is the unit, because trials of one task are alike (arXiv 2411.00640)."""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

ALPHA = 0.05
FEWEST_UNITS = 6
"""With fewer pairs, even a change in every one has a probability above `ALPHA`."""

_NORMAL = NormalDist()
Z = _NORMAL.inv_cdf(1 - ALPHA / 2)
_RESAMPLES = 1000
_GROUPS = 200
_EXACT_WORK = 20_000
_HAIR = 1e-12


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    p_value: float | None = None
    """Of a paired change: how often chance alone gives one as large."""


def pass_at_k(trials: int, passed: int, k: int) -> float:
    """The chance that at least one of k trials passes (Chen et al., arXiv 2107.03374)."""
    return 1 - math.comb(trials - passed, k) / math.comb(trials, k)


def pass_all_k(trials: int, passed: int, k: int) -> float:
    """pass^k: the chance that all of k trials pass (Yao et al., arXiv 2406.12045)."""
    return math.comb(passed, k) / math.comb(trials, k)


def wilson(share: float, size: float) -> Estimate:
    """The score interval (Wilson 1927)."""
    spread = Z**2 / size
    middle = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return Estimate(
        share, max(middle - half, 0.0) if share else 0.0, min(middle + half, 1.0) if share < 1 else 1.0
    )


def rate(means: Sequence[float], trials: float) -> Estimate:
    """The mean of tasks' means, each from 0 to 1, which rest on this many trials in all.

    The effective sample size (Kish 1965) runs from the number of tasks, when trials of a task always agree,
    to the number of trials. Two made-up tasks, at 0 and 1, keep a few that agree by luck from inflating it.
    """
    padded = [*means, 0.0, 1.0]
    middle = fmean(padded)
    size = len(means) * middle * (1 - middle) / fmean((mean - middle) ** 2 for mean in padded)
    return wilson(fmean(means), max(min(size, trials), len(means)))


def sign_flip(differences: Iterable[float]) -> float:
    """The two-sided p-value of a paired randomisation test (Fisher 1935). Exact while that is quick."""
    changed = [difference for difference in differences if abs(difference) > _HAIR]
    if not changed:
        return 1.0
    # Whole numbers, so that equal sums meet. The factor has every small divisor, which keeps thirds exact.
    scale = 720720e3 / max(map(abs, changed))
    steps = [round(difference * scale) for difference in changed]
    chances, work = {0: 1.0}, 0
    for step in steps:
        if (work := work + len(chances)) > _EXACT_WORK:
            # Half of the smallest gap between two sums corrects for continuity.
            distance = max(abs(sum(steps)) - math.gcd(*steps), 0)
            return 2 * _NORMAL.cdf(-distance / math.hypot(*steps))
        following: dict[int, float] = defaultdict(float)
        for total, chance in chances.items():
            following[total + step] += chance / 2
            following[total - step] += chance / 2
        chances = following
    seen = abs(sum(steps)) - len(steps)  # less what rounding may have added
    return min(sum(chance for total, chance in chances.items() if abs(total) >= seen), 1.0)


def paired_difference(before: Sequence[float], after: Sequence[float]) -> Estimate:
    """The change in a rate, from each task's mean on both sides.

    One made-up task is won and one lost (Bonett and Price 2012), so ten ties do not prove two agents equal.
    """
    differences = [new - old for old, new in zip(before, after, strict=True)]
    padded = [*differences, -1.0, 1.0]
    middle, value = fmean(padded), fmean(differences)
    half = Z * math.sqrt(fmean((each - middle) ** 2 for each in padded) / len(padded))
    low, high = max(min(middle - half, value), -1.0), min(max(middle + half, value), 1.0)
    return _tested(Estimate(value, low, high), sign_flip(differences), no_change=0.0)


def unpaired_difference(before: Sequence[float], after: Sequence[float]) -> Estimate:
    """The change in the share of ones, from the two Wilson intervals (Newcombe 1998)."""
    old, new = wilson(fmean(before), len(before)), wilson(fmean(after), len(after))
    value = new.value - old.value
    low = value - math.hypot(new.value - new.low, old.high - old.value)
    high = value + math.hypot(new.high - new.value, old.value - old.low)
    if min(len(before), len(after)) < FEWEST_UNITS:
        low, high = min(low, 0.0), max(high, 0.0)
    return Estimate(value, low, high)


def paired_ratio(before: Sequence[float], after: Sequence[float], seed: int = 0) -> Estimate:
    """The mean after over the mean before, for amounts of 0 or more. Tasks are resampled in pairs."""
    generator = random.Random(seed)
    pairs = _grouped(zip(before, after, strict=True), generator)

    def resampled() -> float:
        return _ratio(*_resampled_sums(pairs, generator))

    estimate = _bootstrap(_ratio(sum(before), sum(after)), resampled, len(pairs))
    differences = (new - old for old, new in zip(before, after, strict=True))
    return _tested(estimate, sign_flip(differences), no_change=1.0)


def unpaired_ratio(before: Sequence[float], after: Sequence[float], seed: int = 0) -> Estimate:
    """The same, with each side resampled on its own."""
    generator = random.Random(seed)
    sides = [_grouped(((1.0, amount) for amount in side), generator) for side in (before, after)]

    def resampled() -> float:
        return _ratio(*(_ratio(*_resampled_sums(side, generator)) for side in sides))

    return _bootstrap(_ratio(fmean(before), fmean(after)), resampled, min(map(len, sides)))


def quantile(ordered: Sequence[float], share: float) -> float:
    place = share * (len(ordered) - 1)
    below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
    return below + (above - below) * (place % 1)


def _tested(estimate: Estimate, p_value: float, *, no_change: float) -> Estimate:
    """The interval holds "no change" just when the test does not reject it, so the two never disagree."""
    value, low, high = estimate.value, estimate.low, estimate.high
    if p_value >= ALPHA:
        return Estimate(value, min(low, no_change), max(high, no_change), p_value)
    if value > no_change:
        return Estimate(value, max(low, no_change + _HAIR), high, p_value)
    return Estimate(value, low, min(high, no_change - _HAIR), p_value)


def _bootstrap(value: float, resampled: Callable[[], float], units: int) -> Estimate:
    """The percentile interval, expanded for a small sample (Hesterberg, arXiv 1411.5279)."""
    if units < FEWEST_UNITS:
        return Estimate(value, 0.0, math.inf)
    free = units - 1
    student = Z + (Z**3 + Z) / (4 * free) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * free**2)
    cut = int(_RESAMPLES * _NORMAL.cdf(-student * math.sqrt(units / free)))
    ratios = sorted(resampled() for _ in range(_RESAMPLES))
    return Estimate(value, min(ratios[cut], value), max(ratios[-1 - cut], value))


def _ratio(before: float, after: float) -> float:
    return after / before if before else math.inf if after else 1.0


def _grouped(pairs: Iterable[tuple[float, float]], generator: random.Random) -> list[complex]:
    """A large sample is summed into random groups, which bounds the work. A complex number sums both at once."""
    groups: list[complex] = []
    for pair in pairs:
        if len(groups) < _GROUPS:
            groups.append(complex(*pair))
        else:
            groups[generator.randrange(_GROUPS)] += complex(*pair)
    return groups


def _resampled_sums(groups: Sequence[complex], generator: random.Random) -> tuple[float, float]:
    total = sum(generator.choices(groups, k=len(groups)))
    return total.real, total.imag
