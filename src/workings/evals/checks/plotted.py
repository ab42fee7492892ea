"""Compares a figure, as guest/checking/charts.py describes it, with the chart that a task wants."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from workings.evals.checks.wording import either, mentions, quoted, whole_words

Described = Mapping[str, Any]
Values = Sequence[float]

_RELATIVE = 1e-3
_SHARE_TOLERANCE = 1e-3
_CAPTIONS = {"title": "title", "x_label": "label on the x axis", "y_label": "label on the y axis"}


@dataclass(frozen=True)
class Wanted:
    kind: str
    series: list[list[float]]
    x: list[float]
    total: float | None
    labels: list[str]
    captions: dict[str, str]
    """An empty one stands for any text."""
    tolerance: float | None


def differences(wanted: Wanted, figure: Described) -> list[tuple[int, str]]:
    """Each with how much it matters, the gravest first."""
    panels = [axes for axes in figure["axes"] if any(wanted.kind in mark["kinds"] for mark in axes["marks"])]
    if not panels:
        kinds = sorted({mark["kinds"][0] for axes in figure["axes"] for mark in axes["marks"]})
        return [(100, f"Expected a {wanted.kind} chart, but it drew {' and '.join(kinds) or 'empty axes'}.")]
    marks = [mark for axes in panels for mark in axes["marks"] if wanted.kind in mark["kinds"]]
    found = [(10, problem)] if (problem := _wrong_data(wanted, marks)) else []
    texts = [*figure["texts"], *(text for axes in figure["axes"] for text in axes["texts"])]
    if missing := [label for label in wanted.labels if not any(_names(text, label) for text in texts)]:
        found.append((1, f"The chart has no label {either(missing)}."))
    for key, words in wanted.captions.items():
        written = [text for holder in (figure, *panels) for text in holder[key] if text.strip()]
        if not written:
            found.append((1, f"The chart has no {_CAPTIONS[key]}."))
        elif words and not any(mentions(text, words) for text in written):
            found.append((1, f"The chart's {_CAPTIONS[key]} is {quoted(written[0])}, not {quoted(words)}."))
    return found


def _names(text: str, label: str) -> bool:
    return bool(whole_words(label.replace("_", " ")).search(text)) or (
        len(label) > 2 and text.startswith(label)
    )


def _wrong_data(wanted: Wanted, marks: list[Described]) -> str | None:
    if wanted.total is not None:
        totals = [sum(mark["values"]) for mark in marks]
        if not any(_close(wanted, [total], [wanted.total]) for total in (*totals, sum(totals))):
            return f"The histogram counts {totals[0]:g} values, not {wanted.total:g}."
    if wanted.kind == "heatmap":
        if not wanted.series or any(_same_grid(wanted, mark["rows"]) for mark in marks):
            return None
        return f"The heatmap's cells are not those expected. Its first row is {_shown(marks[0]['rows'][0])}."
    if (
        wanted.x
        and not wanted.series
        and not any(_close(wanted, sorted(m["x"]), sorted(wanted.x)) for m in marks)
    ):
        return f"The chart's x values are {_shown(marks[0]['x'])}, not {_shown(wanted.x)}."
    unused = list(marks)
    for position, values in enumerate(wanted.series):
        fitting = [mark for mark in unused if _fits(wanted, values, mark)]
        if not fitting:
            drawn = min(unused or marks, key=lambda mark: abs(len(mark["values"]) - len(values)))
            if unused and _close(wanted, sorted(drawn["values"]), sorted(values)):
                return f"The chart has the values {_shown(values)}, but in the wrong places."
            return f"The chart has no series {_shown(values)}. It has {_shown(drawn['values'])}."
        named = [mark for mark in fitting if not _is_misnamed(wanted, position, mark)]
        if not named:
            return f"The series {_shown(values)} is labelled {quoted(fitting[0]['label'])}."
        unused.remove(named[0])
    return None


def _is_misnamed(wanted: Wanted, position: int, mark: Described) -> bool:
    if len(wanted.labels) != len(wanted.series):
        return False
    named = [_names(mark["label"], label) for label in wanted.labels]
    return any(named) and not named[position]


def _fits(wanted: Wanted, values: Values, mark: Described) -> bool:
    drawn = mark["values"]
    if len(drawn) != len(values):
        return False
    if wanted.kind == "pie":
        whole = sum(values) or 1
        allowed = max((wanted.tolerance or 0) / whole, _SHARE_TOLERANCE)
        wanted, values = replace(wanted, tolerance=allowed), [value / whole for value in values]
    if wanted.x:
        points = sorted(zip(mark["x"], drawn, strict=True)), sorted(zip(wanted.x, values, strict=True))
        return _close(wanted, *([value for point in each for value in point] for each in points))
    if wanted.kind in ("line", "histogram"):
        return _close(wanted, drawn, values)
    if places := _places(wanted.labels, mark["names"]):
        return _close(wanted, [drawn[place] for place in places], values)
    return _close(wanted, sorted(drawn), sorted(values))


def _places(labels: list[str], names: list[str]) -> list[int]:
    """Where each label's bar, slice or box is, if the labels name them all."""
    places = []
    for label in labels:
        exact = [at for at, name in enumerate(names) if name.casefold() == label.casefold()]
        places += (exact or [at for at, name in enumerate(names) if _names(name, label)])[:1]
    return places if sorted(places) == list(range(len(names))) else []


def _same_grid(wanted: Wanted, rows: list[list[float]]) -> bool:
    """Rows and columns may be in any order, and may have changed places."""

    def same_lines(drawn: Sequence[Values], expected: Sequence[Values]) -> bool:
        left = [sorted(line) for line in drawn]
        for line in map(sorted, expected):
            if (match := next((each for each in left if _close(wanted, each, line)), None)) is None:
                return False
            left.remove(match)
        return not left

    columns, wanted_columns = list(zip(*rows, strict=True)), list(zip(*wanted.series, strict=True))
    return any(
        same_lines(one, wanted.series) and same_lines(other, wanted_columns)
        for one, other in ((rows, columns), (columns, rows))
    )


def _close(wanted: Wanted, drawn: Values, expected: Values) -> bool:
    if len(drawn) != len(expected):
        return False
    relative = _RELATIVE if wanted.tolerance is None and wanted.kind != "histogram" else 1e-9
    return all(
        math.isclose(one, other, rel_tol=relative, abs_tol=(wanted.tolerance or 0) + 1e-9)
        for one, other in zip(drawn, expected, strict=True)
    )


def _shown(values: Values) -> str:
    more = f", … ({len(values)} values)" if len(values) > 6 else ""
    return f"[{', '.join(f'{value:g}' for value in values[:6])}{more}]"
