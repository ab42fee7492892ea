"""A comparison in words, which the terminal shares, and as one HTML file."""

from dataclasses import dataclass
from typing import Any

from workings.evals.changes import Change, Comparison
from workings.render import evaluation_words as words

FLIPS_SHOWN = 500
_BROKEN_NAMED = 5
_TONES = {"better": "backed", "worse": "flagged", "no_worse": "given", "inconclusive": "unknown"}
_SIGNS = {"better": "✓", "worse": "✕", "no_worse": "=", "inconclusive": "?"}


@dataclass(frozen=True)
class ChangeView:
    name: str
    a: str
    b: str
    change: str
    interval: str
    count: str
    verdict: str
    in_general: str
    tone: str
    sign: str
    bar: tuple[float, ...]
    """The change and its interval's ends, as shares of an axis from -100% to +100%."""


def change_views(comparison: Comparison) -> list[ChangeView]:
    return [_view(name, change, comparison.paired) for name, change in comparison.measures.items()]


def side_label(side: words.Data) -> str:
    if "selector" in side:
        return f"{side['selector']}, {side['runs']:,} run{'' if side['runs'] == 1 else 's'}"
    unfinished = "" if side["complete"] else ", unfinished"
    return f"{words.agent_label(side)} on {side['suite']} ({words.particulars(side['id'], side)}{unfinished})"


def passes(side: words.Data) -> str:
    return f"{side['passed']:,}/{side['passed'] + side['failed']:,}"


def conclusion(comparison: Comparison) -> str:
    subject = "B's success" if comparison.paired else "B's answered rate"
    margin = f"{comparison.margin * 100:g} points"
    units = "tasks" if comparison.paired else "runs"
    found = {
        "better": f"{subject} is better than A's",
        "worse": f"{subject} is worse than A's",
        "no_worse": f"{subject} is no worse than A's, within a margin of {margin},",
        "inconclusive": f"Inconclusive: {subject} fell by more than {margin}, which may be chance,",
    }[comparison.verdict]
    sentences = [f"{found} on these {units}."]
    if next(iter(comparison.measures.values())).in_general != comparison.verdict:
        sentences.append(f"That is not shown for {units} in general.")
    if broken := comparison.broken:
        sentences.append(
            f"Broken: {', '.join(broken[:_BROKEN_NAMED])}{', …' if broken[_BROKEN_NAMED:] else '.'}"
        )
    return " ".join(sentences)


def comparison_page(comparison: Comparison) -> str:
    from workings.render.pages import render_page

    return render_page("comparison.html", served=False, **comparison_values(comparison))


def comparison_values(comparison: Comparison) -> dict[str, Any]:
    """What `comparison_body.html` needs, in the report and on the server's page."""
    return {
        "comparison": comparison,
        "conclusion": conclusion(comparison),
        "sides": [("A", side_label(comparison.a)), ("B", side_label(comparison.b))],
        "differences": list(words.differences(comparison.a, comparison.b)) if comparison.paired else [],
        "gone": (),
        "changes": change_views(comparison),
        "flips": comparison.flipped[:FLIPS_SHOWN],
        "passes": passes,
        "words": words,
    }


def _view(name: str, change: Change, paired: bool) -> ChangeView:
    is_rate = change.kind == "rate"

    def level(value: float) -> str:
        return words.percent(value) if is_rate else words.amount(name, value)

    def signed(value: float | None) -> str:
        return "+∞" if value is None else f"{value * 100:+,.1f}{'' if is_rate else '%'}"

    ends = (change.change, change.low, change.high)
    return ChangeView(
        name=name,
        a=level(change.a),
        b=level(change.b),
        change=signed(change.change) + (" pts" if is_rate else ""),
        interval=f"{signed(change.low)} to {signed(change.high)}",
        count=f"{change.a_count:,}" if paired else f"{change.a_count:,} / {change.b_count:,}",
        verdict=change.verdict.replace("_", " "),
        in_general=change.in_general.replace("_", " "),
        tone=_TONES[change.verdict],
        sign=_SIGNS[change.verdict],
        bar=tuple(1.0 if end is None else (min(end, 1.0) + 1) / 2 for end in ends),
    )
