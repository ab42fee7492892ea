"""What a template does once, so that the sandboxes forked from it need not."""

import contextlib
import importlib
import io
import os
import shutil
import sys
import warnings
from collections.abc import Collection

from . import chart_style, displays, figures, interactive, late, libraries, values
from .cells import FIRST_CELL, Interpreter
from .lineage import queries

_MODULES = {
    "pandas": ("numpy", "numpy.random", "pandas", f"{__package__}.tables"),
    "scipy": ("numpy.random", "scipy.stats"),
    "matplotlib": ("numpy.random", "matplotlib.pyplot", "PIL.Image"),
    "seaborn": ("seaborn",),
}
# Python rewrites a function's bytecode once it is hot; done here, those pages stay shared.
_REHEARSALS = 10


def warm(wanted: Collection[str] = tuple(_MODULES)) -> None:
    """Imports these, of which any may be missing. The others are adjusted if and when the code imports them."""
    _copy_font_cache()
    modules = [module for library in wanted for module in _MODULES[library]]
    for name in (*modules, "threadpoolctl") if modules else ():
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    steps = [step for name, step in _ADJUSTMENTS.items() if name in sys.modules]
    if _MODULES.keys() <= set(wanted):  # whoever asks for less wants a quick start
        steps += [_draw, *[_rehearse] * _REHEARSALS]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for step in steps:
            with contextlib.suppress(ImportError):
                step()
    late.after_import({name: step for name, step in _ADJUSTMENTS.items() if name not in sys.modules} | _LATER)


def _rehearse() -> None:
    import pandas as pd

    table = pd.read_csv(io.StringIO("name,day,amount\na,2024-01-01,1.5\nb,2024-01-02,2\na,2024-01-03,3\n"))
    totals = table.groupby("name")["amount"].sum().sort_values()
    made = pd.DataFrame({"name": ["a", "b"], "count": [1, 2]})
    repr((table.head(), totals, made["count"].mean(), made.sum(numeric_only=True), totals.to_dict()))
    totals.to_csv()
    main, interpreter = sys.modules["__main__"], Interpreter()
    values.as_text(interpreter.run(FIRST_CELL))
    interpreter.recorder.report()
    sys.modules["__main__"] = main


def _copy_font_cache() -> None:
    # Matplotlib ignores a cache in a folder that it cannot write to.
    if built := os.environ.pop("WORKINGS_FONT_CACHE", None):
        with contextlib.suppress(OSError):
            shutil.copytree(built, os.environ["MPLCONFIGDIR"], dirs_exist_ok=True)


def _set_table_display() -> None:
    import pandas as pd

    # There is no terminal to measure, and a hidden column is evidence lost.
    pd.set_option("display.width", 200, "display.max_columns", 60, "display.max_colwidth", 100)
    pd.set_option("display.max_rows", 100, "display.min_rows", 20)


def _prepare_matplotlib() -> None:
    figures.prepare()
    chart_style.apply()


def _draw() -> None:
    import matplotlib.pyplot as plt
    import pandas as pd

    figure = pd.Series({"a": 1, "b": 2}).plot.bar(title="a").figure
    for image_format in ("png", "svg"):
        figure.savefig(io.BytesIO(), format=image_format)
    plt.close("all")
    chart_style.forget_fonts()


_ADJUSTMENTS = {
    "pandas": _set_table_display,
    f"{__package__}.tables.queries": queries.watch_run_sql,
    "matplotlib.figure": _prepare_matplotlib,
    "matplotlib.pyplot": figures.prepare_pyplot,
    "PIL.Image": displays.prepare_pillow,
}
_LATER = {
    "duckdb": libraries.limit_duckdb,
    "plotly": interactive.prepare,
    "multiprocessing.popen_spawn_posix": libraries.send_cells_to_new_processes,
    "multiprocessing.popen_forkserver": libraries.send_cells_to_new_processes,
}
"""These are never loaded ahead, so they cost nothing until a cell imports them."""
