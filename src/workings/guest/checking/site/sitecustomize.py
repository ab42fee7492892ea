"""Makes a Python that the agent's steps start note its charts, from the moment that it imports Matplotlib."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
import types
from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))


class _AfterMatplotlib:
    def find_spec(self, name: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        if name != "matplotlib.figure" or not (spec := importlib.machinery.PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader
        run = loader.exec_module

        def run_and_hook(module: types.ModuleType) -> None:
            run(module)
            package = sys.modules["_workings_checking"] = types.ModuleType("_workings_checking")
            package.__path__ = [os.path.dirname(_HERE)]
            importlib.import_module("_workings_checking.drawing").hook()

        loader.exec_module = run_and_hook
        return spec


def _run_the_one_that_this_hides() -> None:
    others = [path for path in sys.path if os.path.abspath(path) != _HERE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.meta_path.insert(0, _AfterMatplotlib())
_run_the_one_that_this_hides()
