"""The data of each Matplotlib figure that a cell shows, in the form of E2B's `chart`. Only its sandboxes load this."""

import contextlib
import functools
import hashlib
import math
import re
import sys
from collections.abc import Iterator
from typing import Any

from . import figures, late
from .checking import charts, drawing

Chart = dict[str, Any]

_POINTS_A_FIGURE, _POINTS_A_CELL = 50_000, 200_000
_POINTS_A_SHAPE = 20
"""What a bar or a slice counts as: each is slower to read, and has a name."""
_LONGEST_TEXT = 500
_UNIT = re.compile(r"\s\(([^()]*)\)|\[([^\[\]]*)\]")

_noted: dict[str, Chart] = {}
_room = _POINTS_A_CELL


@functools.cache
def watch() -> None:
    figures.on_shown = _note
    if "matplotlib.axes" in sys.modules:
        drawing.mark_boxes()
    else:
        late.after_import({"matplotlib.axes": drawing.mark_boxes})


def take() -> dict[str, Chart]:
    """This cell's, by the hash of their PNG."""
    global _noted, _room
    taken, _noted, _room = _noted, {}, _POINTS_A_CELL
    return taken


def _note(figure: Any, png: bytes) -> None:
    global _room
    with contextlib.suppress(Exception):  # the picture is still shown
        panels = charts.panels(figure)
        size = sum(map(_size, panels))
        # Too large a one has no data at all: a part would pass for the whole.
        if fits := size <= min(_POINTS_A_FIGURE, _room):
            _room -= size
        title = figure.get_suptitle()
        if len(panels) == 1:
            chart = _of_panel(panels[0], title, fits)
        else:
            parts = [_of_panel(axes, "", fits) for axes in panels if axes.has_data()]
            chart = _chart("superchart", title, parts)
        _noted[hashlib.sha256(png).hexdigest()] = chart


def _size(axes: Any) -> int:
    points = sum(len(line.get_xydata()) for line in axes.lines)
    points += sum(len(dots.get_offsets()) for dots in axes.collections)
    points += sum(len(line.box_stats["fliers"]) for line in axes.lines if hasattr(line, "box_stats"))
    return points + _POINTS_A_SHAPE * len(axes.patches)


def _chart(kind: str, title: str, elements: list[Any]) -> Chart:
    return {"type": kind, "title": _text(title) or None, "elements": elements}


def _of_panel(axes: Any, above: str, fits: bool) -> Chart:
    """One that mixes kinds, such as points and their trend, is a super chart of each."""
    title = next(filter(None, (axes.get_title(side) for side in ("center", "left", "right"))), above)
    found = list(_kinds(axes, title)) if fits and axes.name == "rectilinear" else []
    return found[0] if len(found) == 1 else _chart("superchart" if found else "unknown", title, found)


def _kinds(axes: Any, title: str) -> Iterator[Chart]:
    bars = [mark for mark in charts.bars(axes, united=False) if mark["values"]]
    lines = [mark for mark in charts.lines(axes) if mark["values"] and not (bars and _is_whisker(mark))]
    dots = [mark for mark in charts.points(axes, united=False) if mark["values"]]
    dots = [
        mark for mark in dots if not ((bars or lines) and mark["label"] == "_nolegend_")
    ]  # error bars' caps
    (slices,), (boxes,) = charts.slices(axes), charts.boxes(axes)
    _name_series(axes, [*bars, *lines, *dots])
    if bars:
        elements = [each for group, mark in _labelled(bars, "Group") for each in _bars(axes, group, mark)]
        yield _chart("bar", title, elements) | _captions(axes, bars[0]["lying"])
    if boxes["values"]:
        elements = [
            _box(name, stats) for name, stats in zip(_names(axes, boxes), boxes["stats"], strict=True)
        ]
        yield _chart("box_and_whisker", title, elements) | _captions(axes, boxes["lying"])
    if slices["values"]:
        parts = zip(slices["names"], slices["values"], slices["radii"], strict=True)
        elements = [
            {"label": _text(name), "angle": share * 360, "radius": size} for name, share, size in parts
        ]
        yield _chart("pie", title, elements)
    for kind, noun, marks in (("line", "Line", lines), ("scatter", "Group", dots)):
        if marks:
            elements = [
                {"label": label, "points": _points(axes, mark)} for label, mark in _labelled(marks, noun)
            ]
            yield (
                _chart(kind, title, elements)
                | _captions(axes)
                | _axis("x", axes.xaxis)
                | _axis("y", axes.yaxis)
            )


def _is_whisker(line: charts.Mark) -> bool:
    """Seaborn draws a bar's error as a line."""
    return line["label"].startswith("_") and min(len(set(line["x"])), len(set(line["values"]))) <= 2


def _name_series(axes: Any, marks: list[charts.Mark]) -> None:
    """Seaborn, and `legend(["a", "b"])`, name the series only in the legend."""
    texts = axes.get_legend().get_texts() if axes.get_legend() else []
    is_one_kind = len({mark["kinds"][0] for mark in marks}) == 1
    if is_one_kind and len(texts) == len(marks) and all(mark["label"].startswith("_") for mark in marks):
        for mark, text in zip(marks, texts, strict=True):
            mark["label"] = text.get_text()


def _labelled(marks: list[charts.Mark], noun: str) -> Iterator[tuple[str, charts.Mark]]:
    for number, mark in enumerate(marks):
        is_named = mark["label"] not in ("", "None") and not mark["label"].startswith("_")
        yield _text(mark["label"]) if is_named else f"{noun} {number}", mark


def _bars(axes: Any, group: str, mark: charts.Mark) -> Iterator[dict[str, Any]]:
    for name, value in zip(_names(axes, mark), mark["values"], strict=True):
        yield {"label": name, "group": group, "value": value}


def _box(name: str, stats: dict[str, Any]) -> dict[str, Any]:
    keys = {"min": "whislo", "first_quartile": "q1", "median": "med", "third_quartile": "q3", "max": "whishi"}
    outliers = [value for value in stats["fliers"] if math.isfinite(value)]
    return {"label": name, **{ours: _finite(stats[key]) for ours, key in keys.items()}, "outliers": outliers}


def _points(axes: Any, mark: charts.Mark) -> list[Any]:
    return list(zip(_values(axes.xaxis, mark["x"]), _values(axes.yaxis, mark["values"]), strict=True))


def _names(axes: Any, mark: charts.Mark) -> list[str]:
    """The tick of each bar or box or, where the ticks are only a ruler, as under a histogram, its own place."""
    from matplotlib.category import StrCategoryLocator
    from matplotlib.ticker import FixedLocator

    axis = axes.yaxis if mark["lying"] else axes.xaxis
    if mark["names"] and isinstance(axis.get_major_locator(), FixedLocator | StrCategoryLocator):
        return [_text(name) for name in mark["names"]]
    return [place if isinstance(place, str) else f"{place:.12g}" for place in _values(axis, mark["x"])]


def _captions(axes: Any, lying: bool = False) -> Chart:
    """As at E2B, `x` is the axis of the names, also where bars or boxes lie on their side."""
    captions: Chart = {}
    for name, label in zip("yx" if lying else "xy", (axes.get_xlabel(), axes.get_ylabel()), strict=True):
        unit = _UNIT.search(_text(label))
        captions |= {f"{name}_label": _text(label) or None, f"{name}_unit": unit and (unit[1] or unit[2])}
    return captions


def _axis(name: str, axis: Any) -> Chart:
    places, scale = [float(place) for place in axis.get_majorticklocs()], _scale(axis)
    return {
        f"{name}_scale": scale,
        f"{name}_ticks": _values(axis, places) if scale == "datetime" else places,
        f"{name}_tick_labels": [_text(label) for label in axis.get_major_formatter().format_ticks(places)],
    }


def _scale(axis: Any) -> str:
    from matplotlib.category import StrCategoryLocator
    from matplotlib.dates import DateLocator

    converter = axis.get_converter() if hasattr(axis, "get_converter") else axis.converter
    if isinstance(axis.get_major_locator(), StrCategoryLocator) or "Category" in type(converter).__name__:
        return "categorical"
    is_dated = isinstance(axis.get_major_locator(), DateLocator) or re.search(
        "Date|Period", type(converter).__name__
    )
    return "datetime" if is_dated else str(axis.get_scale())


def _values(axis: Any, places: list[float]) -> list[Any]:
    """Places on an axis as what was plotted: numbers, names or ISO dates."""
    scale = _scale(axis)
    if scale == "categorical":
        names = {place: _text(name) for name, place in axis.units._mapping.items()}  # noqa: SLF001
        return [names.get(place, place) for place in places]
    if scale != "datetime":
        return places
    # pandas counts a regular series in its own periods, not in days.
    if frequency := getattr(axis, "freq", None) or (
        axis.axis_name == "x" and getattr(axis.axes, "freq", None)
    ):
        periods = sys.modules["pandas"].PeriodIndex.from_ordinals(
            [round(at) for at in places], freq=frequency
        )
        return [moment.isoformat() for moment in periods.to_timestamp()]
    from matplotlib.dates import num2date

    zone = "Z" if axis.units else ""
    moments: Any = num2date(places, tz="UTC")  # type: ignore[no-untyped-call]
    return [moment.replace(tzinfo=None).isoformat() + zone for moment in moments]


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _text(text: object) -> str:
    return str(text)[:_LONGEST_TEXT]
