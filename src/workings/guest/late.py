"""Runs a function right after a module is first imported."""

import importlib.machinery
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any


def after_import(steps: dict[str, Callable[[], None]]) -> None:
    sys.meta_path.insert(0, _Finder(steps))


class _Finder:
    def __init__(self, steps: dict[str, Callable[[], None]]) -> None:
        self._steps = steps

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in self._steps:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path, target)
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_adjust(module: ModuleType) -> None:
                execute(module)
                self._steps[name]()

            loader.exec_module = execute_and_adjust
        return spec
