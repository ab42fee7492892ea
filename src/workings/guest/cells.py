"""Compiles and runs a cell the way a notebook does."""

import ast
import asyncio
import builtins
import concurrent.futures
import importlib
import inspect
import linecache
import sys
import types
from typing import Any

from . import displays, magics
from .lineage import kept
from .lineage.recorder import Recorder

FILE_PREFIX = "<cell "
FIRST_CELL = (
    "import pandas as pd; float(pd.DataFrame({'a': ['b', 'c'], 'd': [1, 2]}).groupby('a').d.sum().max())"
)
"""It does what almost any does, for rehearsals."""
_ASYNCIO_RUN = asyncio.run


def new_main() -> types.ModuleType:
    """A real `__main__`, so that what a cell defines can be pickled for a process pool."""
    main = types.ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    return main


class Interpreter:
    def __init__(self) -> None:
        self.use(new_main())
        vars(builtins).update(display=displays.display, **_table_functions(), **magics.HELPERS)
        self.ends_tasks_on_error = False
        """Where they can call tools, a failed cell's tasks must not go on during the next one."""
        self.recorder = kept.recorder = Recorder()
        self._count = 0
        self._loop: asyncio.AbstractEventLoop | None = None

    def use(self, main: types.ModuleType) -> None:
        sys.modules["__main__"] = main
        self._namespace = vars(main)

    def run(self, source: str) -> Any:
        """The value of the cell's last expression, or None."""
        self._count += 1
        name = f"{FILE_PREFIX}{self._count}>"
        linecache.cache[name] = (len(source), None, [f"{line}\n" for line in source.split("\n")], name)
        tree = magics.parse(source, name)
        pieces: list[tuple[ast.Module | ast.Expression, str]] = [(tree, "exec")]
        if tree.body and isinstance(last := tree.body[-1], ast.Expr) and not source.rstrip().endswith(";"):
            tree.body.pop()
            pieces.append((ast.Expression(last.value), "eval"))
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        compiled = [compile(piece, name, mode, flags, dont_inherit=True) for piece, mode in pieces]
        compiled = self.recorder.rewritten([piece for piece, _ in pieces], compiled, flags)
        if any(code.co_flags & inspect.CO_COROUTINE for code in compiled):
            return self._run_in_loop(compiled)
        value = None
        for code in compiled:
            value = eval(code, self._namespace)
        return value

    def _run_in_loop(self, compiled: list[types.CodeType]) -> Any:
        async def evaluate() -> Any:
            value = None
            for code in compiled:
                value = eval(code, self._namespace)
                if code.co_flags & inspect.CO_COROUTINE:
                    value = await value
            return value

        if self._loop is None or self._loop.is_closed():
            self._loop = asyncio.new_event_loop()
        task = self._loop.create_task(evaluate())
        vars(asyncio)["run"] = _run_beside_the_loop
        try:
            return self._loop.run_until_complete(task)
        finally:
            vars(asyncio)["run"] = _ASYNCIO_RUN
            # After an interrupt, the cell must not carry on during the next one.
            failed = task.done() and not task.cancelled() and task.exception() is not None
            if not task.done() or (failed and self.ends_tasks_on_error):
                for unfinished in asyncio.all_tasks(self._loop):
                    unfinished.cancel()


def _run_beside_the_loop(*arguments: Any, **keywords: Any) -> Any:
    """`asyncio.run` for a cell that also has a top-level `await`."""
    thread = concurrent.futures.ThreadPoolExecutor(1)
    try:
        return thread.submit(_ASYNCIO_RUN, *arguments, **keywords).result()
    finally:
        thread.shutdown(wait=False)


def _table_functions() -> dict[str, Any]:
    def late(name: str) -> Any:
        def call(*arguments: Any, **keywords: Any) -> Any:
            return getattr(importlib.import_module(".tables", __package__), name)(*arguments, **keywords)

        return call

    # Without pandas, the missing library is named when one is called, not when the sandbox starts.
    tables = sys.modules.get(f"{__package__}.tables")
    return {name: getattr(tables, name, None) or late(name) for name in ("load_table", "run_sql")}
