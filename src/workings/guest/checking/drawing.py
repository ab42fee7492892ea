"""Notes each figure that Matplotlib saves. A figure that is shown is saved too, into memory."""

import contextlib
import functools
import hashlib
import io
import json
import os
import sys
from pathlib import Path
from typing import Any

from . import charts

_MAX_CHARTS = 200
_HISTOGRAM_MAKERS = ("hist", "plot_univariate_histogram")


def watch() -> str:
    """Gives the folder that, on `PYTHONPATH`, makes any other Python note its figures too."""
    hooks = str(Path(__file__).with_name("site"))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (hooks, os.environ.get("PYTHONPATH"))))
    hook()
    return hooks


def collect() -> list[Any]:
    found = []
    with contextlib.suppress(FileNotFoundError):
        for line in dict.fromkeys(_log().read_text().splitlines()):
            with contextlib.suppress(ValueError):
                found.append(json.loads(line))
    for chart in found:
        chart["file"] = chart["file"] and os.path.relpath(chart["file"], _workdir())
    return found[-_MAX_CHARTS:]


@functools.cache
def _log() -> Path:
    return Path(os.environ["HOME"], ".charts.jsonl")


@functools.cache
def _workdir() -> str:
    return os.getcwd()


def hook() -> None:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    _log(), _workdir()  # before the code can move away
    _after(Figure, "savefig", _saved)
    _after(Axes, "bar", _note_bars)
    _after(Axes, "hist", _note_histogram)
    mark_boxes()


def mark_boxes() -> None:
    """Once drawn, a box is only some lines."""
    from matplotlib.axes import Axes

    _after(Axes, "bxp", _note_boxes)


def _after(owner: type, name: str, note: Any) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def noting(self: Any, *arguments: Any, **keywords: Any) -> Any:
        result = original(self, *arguments, **keywords)
        # The agent's code must go on as it did when it was not watched.
        with contextlib.suppress(Exception):
            note(self, result, *arguments, **keywords)
        return result

    setattr(owner, name, noting)


def _saved(figure: Any, result: None, fname: Any, **options: Any) -> None:
    path, content = None, b""
    if isinstance(fname, io.BytesIO):
        content = fname.getvalue()
    elif isinstance(fname, str | os.PathLike):
        path = os.path.abspath(fname)
        if not os.path.splitext(path)[1] and not options.get("format"):
            path += f".{figure.canvas.get_default_filetype()}"
        content = Path(path).read_bytes()
    elif name := getattr(fname, "name", None) or getattr(fname, "_filename", None):  # a file, or PdfPages
        path = os.path.abspath(name)
    chart = {**charts.describe(figure), "file": path, "sha256": hashlib.sha256(content).hexdigest()}
    with _log().open("a") as log:
        log.write(json.dumps(chart) + "\n")


def _note_bars(axes: Any, bars: Any, *arguments: Any, **keywords: Any) -> None:
    frame: Any = sys._getframe()
    while frame:
        is_library = frame.f_globals.get("__name__", "").startswith(("matplotlib.", "seaborn."))
        if is_library and frame.f_code.co_name in _HISTOGRAM_MAKERS:
            bars.is_histogram = True
        frame = frame.f_back


def _note_histogram(axes: Any, result: Any, *arguments: Any, **keywords: Any) -> None:
    """One that is drawn as an outline has no bars to measure."""
    counts, _, patches = result
    groups = zip(counts, patches, strict=True) if counts.ndim > 1 else [(counts, patches)]
    for values, outline in groups:
        if isinstance(outline, list):
            outline[0].counts = values


def _note_boxes(axes: Any, parts: Any, bxpstats: Any, *arguments: Any, **keywords: Any) -> None:
    for artists in parts.values():
        for artist in artists:
            artist.is_of_box = True
    for line, stats in zip(parts["medians"], bxpstats, strict=True):
        line.box_stats = {name: float(stats[name]) for name in ("whislo", "q1", "med", "q3", "whishi")}
        line.box_stats["fliers"] = [float(value) for value in stats.get("fliers", ())]
