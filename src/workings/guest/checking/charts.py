"""Describes a Matplotlib figure as plain data, from the artists that it holds.

A figure has `axes`, and each of those has `marks`. A mark is one series: the `kinds` of chart that it can pass
for, its `values`, their `x` and `names`, and its `label` in the legend. A heatmap has `rows`, a pie `radii` and
boxes `stats`. Bars and boxes may be `lying`.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any

Mark = dict[str, Any]

_MAX_POINTS = 100_000
_NO_LINE = ("None", "", " ", "none")


def describe(figure: Any) -> dict[str, Any]:
    legends = [text for legend in figure.legends for text in legend.get_texts()]
    return {
        "axes": [_panel(axes) for axes in panels(figure)],
        "title": [figure.get_suptitle()],
        "x_label": [figure.get_supxlabel()],
        "y_label": [figure.get_supylabel()],
        "texts": _written([*figure.texts, *legends]),
    }


def panels(figure: Any) -> list[Any]:
    return [axes for axes in figure.axes if axes.get_visible() and not hasattr(axes, "_colorbar")]


def _panel(axes: Any) -> dict[str, Any]:
    # Twins, and subplots that share an axis, often have one caption between them.
    twins = axes._twinned_axes.get_siblings(axes)
    titles = [twin.get_title(side) for twin in twins for side in ("center", "left", "right")]
    x_labels = [other.get_xlabel() for other in (axes, *axes.get_shared_x_axes().get_siblings(axes))]
    y_labels = [other.get_ylabel() for other in (axes, *axes.get_shared_y_axes().get_siblings(axes))]
    legend = axes.get_legend()
    texts = [*axes.texts, *(legend.get_texts() if legend else ())]
    if axes.axison:
        texts += [*axes.get_xticklabels(which="both"), *axes.get_yticklabels(which="both")]
    readers: tuple[Callable[[Any], Iterator[Mark]], ...]
    readers = (bars, _outlines, lines, points, _grids, slices, boxes)
    return {
        "marks": [mark for read in readers for mark in read(axes) if mark["values"] or mark.get("rows")],
        "title": titles,
        "x_label": x_labels,
        "y_label": y_labels,
        "texts": [*_written(texts), *filter(None, (*titles, *x_labels, *y_labels))],
    }


def _written(texts: Iterable[Any]) -> list[str]:
    return [text.get_text() for text in texts if text.get_visible() and text.get_text()]


def _is_seen(artist: Any) -> bool:
    return bool(artist.get_visible()) and artist.get_alpha() != 0


def _mark(kinds: list[str], points: Iterable[Any], label: Any = "", names: Iterable[str] = ()) -> Mark:
    kept = [(float(x), float(y)) for x, y in points if math.isfinite(x) and math.isfinite(y)][:_MAX_POINTS]
    x, values = [x for x, _ in kept], [y for _, y in kept]
    return {"kinds": kinds, "x": x, "values": values, "label": str(label), "names": list(names)}


def _at_ticks(kinds: list[str], points: list[tuple[float, float]], axis: Any, label: Any = "") -> Mark:
    """Each value with the name of the tick that it stands at."""
    points = sorted(point for point in points if math.isfinite(point[1]))
    places = axis.get_majorticklocs()
    ticks = list(zip(places, axis.get_major_formatter().format_ticks(places), strict=True))
    names = [min(ticks, key=lambda tick: abs(tick[0] - x))[1] for x, _ in points] if ticks else []
    return _mark(kinds, points, label, map(str, names))


def bars(axes: Any, united: bool = True) -> Iterator[Mark]:
    from matplotlib.container import BarContainer

    together: list[tuple[float, float]] = []
    groups = [group for group in axes.containers if isinstance(group, BarContainer)]
    for group in groups:
        lying = group.orientation == "horizontal"
        axis = axes.yaxis if lying else axes.xaxis
        boxes = [bar.get_bbox().bounds for bar in group if _is_seen(bar) and bar.axes]
        boxes = [(y, x, height, width) if lying else (x, y, width, height) for x, y, width, height in boxes]
        points = [(start + width / 2, height) for start, _, width, height in boxes if width]
        touch = len(boxes) > 1 and all(
            math.isclose(a[0] + a[2], b[0], abs_tol=1e-9) for a, b in pairwise(boxes)
        )
        if hasattr(group, "is_histogram"):
            kinds = ["histogram"]
        else:
            kinds = ["bar", "histogram"] if touch else ["bar"]
            together += points
        yield _at_ticks(kinds, points, axis, group.get_label()) | {"lying": lying}
    # Bars that were drawn one at a time, or coloured by group, are also one series.
    if united and len(groups) > 1:
        yield _at_ticks(["bar"], together, axis)


def _outlines(axes: Any) -> Iterator[Mark]:
    from matplotlib.patches import StepPatch

    for patch in filter(_is_seen, axes.patches):
        counts = patch.get_data()[0] if isinstance(patch, StepPatch) else getattr(patch, "counts", ())
        yield _mark(["histogram"], enumerate(counts), patch.get_label())


def _data_lines(axes: Any) -> list[Any]:
    """Without those that mark a level, or are part of a box."""
    lines = [line for line in axes.lines if _is_seen(line) and not hasattr(line, "is_of_box")]
    return [line for line in lines if line.get_transform() == axes.transData]


def lines(axes: Any) -> Iterator[Mark]:
    for line in _data_lines(axes):
        if line.get_linestyle() not in _NO_LINE and len(line.get_xydata()) > 1:
            yield _mark(["line"], line.get_xydata(), line.get_label())


def points(axes: Any, united: bool = True) -> Iterator[Mark]:
    import numpy as np
    from matplotlib.collections import PathCollection

    groups = [
        (np.ma.filled(dots.get_offsets(), np.nan), dots.get_label())
        for dots in axes.collections
        if isinstance(dots, PathCollection) and _is_seen(dots)
    ]
    groups += [
        (line.get_xydata(), line.get_label())
        for line in _data_lines(axes)
        if line.get_linestyle() in _NO_LINE and line.get_marker() not in _NO_LINE
    ]
    for points, label in groups:
        yield _mark(["scatter"], points, label)
    if united and len(groups) > 1:
        yield _mark(["scatter"], (point for points, _ in groups for point in points))


def _grids(axes: Any) -> Iterator[Mark]:
    import numpy as np

    meshes = [mesh for mesh in axes.collections if hasattr(mesh, "get_coordinates")]
    for grid in filter(_is_seen, (*axes.images, *meshes)):
        if grid.get_array() is None:
            continue
        cells = np.ma.filled(grid.get_array().astype(float), np.nan)
        if cells.ndim == 1:
            cells = cells.reshape([side - 1 for side in grid.get_coordinates().shape[:2]])
        if cells.ndim == 2:
            # An empty cell counts as 0, which is how a task writes it.
            rows = np.nan_to_num(cells).tolist() if cells.size <= _MAX_POINTS else [[]]
            yield {**_mark(["heatmap"], ()), "rows": rows}


def slices(axes: Any) -> Iterator[Mark]:
    from matplotlib.patches import Wedge

    wedges = [patch for patch in axes.patches if isinstance(patch, Wedge) and _is_seen(patch)]
    shares = [(wedge.theta2 - wedge.theta1) / 360 for wedge in wedges]
    mark = _mark(["pie"], enumerate(shares), names=[str(wedge.get_label()) for wedge in wedges])
    yield mark | {"radii": [float(wedge.r) for wedge in wedges]}


def boxes(axes: Any) -> Iterator[Mark]:
    drawn = [line for line in axes.lines if hasattr(line, "box_stats") and _is_seen(line)]
    medians = [line.get_xydata() for line in drawn]
    lying = any(ends[0][1] != ends[-1][1] for ends in medians if math.isfinite(ends[0][1]))
    middles = [ends.mean(axis=0) for ends in medians]
    points = [(y, x) if lying else (x, y) for x, y in middles]
    order = sorted((point, at) for at, point in enumerate(points) if all(map(math.isfinite, point)))
    mark = _at_ticks(["box"], points, axes.yaxis if lying else axes.xaxis)
    yield mark | {"lying": lying, "stats": [drawn[at].box_stats for _, at in order]}
