"""Collects Matplotlib figures as PNG and SVG, whichever back end the code chose."""

import functools
import io
import os
import sys
import warnings
import weakref
from collections.abc import Callable
from typing import Any

from . import chart_style
from .deliverables import charts
from .frames import Message

_MISSING_GLYPHS = (
    "Warning: no installed font has some characters of this chart, so they show as boxes. Install the Noto fonts "
    "on the host (fonts-noto-cjk for Chinese, Japanese and Korean; fonts-noto-core for other scripts)."
)
_MAX_SVG_POINTS = 20_000

_send: Callable[[Message, bytes], None] | None = None
on_shown: Callable[[Any, bytes], None] | None = None
"""Is given each figure that is sent, with its PNG."""
_saved_as: "weakref.WeakKeyDictionary[Any, str]" = weakref.WeakKeyDictionary()
_has_told = False
_shown: dict[Any, tuple[str, bytes]] = {}


def connect(send: Callable[[Message, bytes], None]) -> None:
    global _send
    _send = send


def prepare_pyplot() -> None:
    import matplotlib.pyplot as plt

    plt.show = lambda *arguments, **keywords: show_all()


def prepare() -> None:
    """Makes `show()` collect figures, and notes what a saved one says."""
    from matplotlib.figure import Figure

    save = Figure.savefig

    @functools.wraps(save)
    def savefig(figure: Figure, fname: Any, *arguments: Any, **keywords: Any) -> None:
        chart_style.make_readable(figure)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            save(figure, fname, *arguments, **keywords)
        _tell(caught)
        if isinstance(fname, str | os.PathLike):
            _saved_as[figure] = os.path.abspath(os.fsdecode(fname))
        charts.note_saved(figure, fname)

    Figure.show = lambda figure, warn=True: show(figure)  # type: ignore[method-assign, assignment]
    Figure.savefig = savefig  # type: ignore[method-assign, assignment]


def show_all() -> None:
    if manager := sys.modules.get("matplotlib._pylab_helpers"):
        try:
            for open_figure in sorted(manager.Gcf.get_all_fig_managers(), key=lambda each: each.num):
                show(open_figure.canvas.figure)
        finally:
            close_all()


def close_all() -> None:
    global _has_told
    _has_told = False
    _shown.clear()
    if manager := sys.modules.get("matplotlib._pylab_helpers"):
        manager.Gcf.destroy_all()


def show(figure: Any) -> None:
    """Sends the figure, unless this cell has sent it as it is now. It stays open, so it can still be saved."""
    if _send and len(figure.get_children()) > 1:
        images = _render(figure)
        if _shown.get(figure) != images[0]:
            _shown[figure] = images[0]
            for ending, image in images:
                _send({"kind": "figure", "ending": ending, "saved_as": _saved_as.get(figure)}, image)
            if on_shown:
                on_shown(figure, images[0][1])


def _render(figure: Any) -> list[tuple[str, bytes]]:
    images = []
    for ending in ("png", "svg") if _points(figure) <= _MAX_SVG_POINTS else ("png",):
        image = io.BytesIO()
        metadata = {"Date": None} if ending == "svg" else None
        # A fixed salt and no date: the same chart gets the same hash.
        with sys.modules["matplotlib"].rc_context({"svg.hashsalt": "workings"}):
            figure.savefig(image, format=ending, bbox_inches="tight", metadata=metadata)
        images.append((ending, image.getvalue()))
    return images


def _tell(caught: list[warnings.WarningMessage]) -> None:
    """Once a cell, where matplotlib would warn of each character."""
    global _has_told
    if not _has_told and any("missing from" in str(warning.message) for warning in caught):
        _has_told = True
        print(_MISSING_GLYPHS, file=sys.stderr)


def _points(figure: Any) -> int:
    return sum(
        sum(len(marks.get_offsets()) + len(marks.get_paths()) for marks in axes.collections)
        + sum(len(line.get_xydata()) for line in axes.lines if line.get_marker() not in ("None", "", None))
        for axes in figure.axes
    )
