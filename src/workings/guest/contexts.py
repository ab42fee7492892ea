"""Several sets of variables in one kernel, and environment variables that last for one cell."""

import contextlib
import json
import os
import sys
import types
from collections.abc import Iterator
from typing import Any

from . import values
from .cells import Interpreter, new_main
from .frames import Message

_MAX_CELLS = 200_000


class Contexts:
    def __init__(self) -> None:
        self._known: dict[str, tuple[types.ModuleType, str]] = {}
        self._is_new = True

    @contextlib.contextmanager
    def entered(self, interpreter: Interpreter, wanted: Message) -> Iterator[None]:
        """Runs a cell in the context `name`, and forgets those that are no longer `alive`."""
        if self._is_new:
            self._is_new = False
            os.environ.update(wanted["lasting"])
        self._known = {name: kept for name, kept in self._known.items() if name in wanted["alive"]}
        main, folder = self._known.get(wanted["name"]) or (new_main(), wanted["folder"])
        interpreter.use(main)
        try:
            os.chdir(folder)
        except OSError:
            os.chdir(folder := wanted["workdir"])
        before = {name: os.environ.get(name) for name in wanted["passing"]}
        try:
            os.environ.update(wanted["passing"])
            yield
        finally:
            with contextlib.suppress(OSError):
                folder = os.getcwd()
            self._known[wanted["name"]] = main, folder
            for name, value in before.items():
                os.environ.pop(name, None) if value is None else os.environ.update({name: value})


def forms_of(value: Any) -> bytes:
    """A cell's last value as JSON, in each form that it has besides text."""
    forms: Message = {}
    if isinstance(value, dict | list) and (plain := values.as_json(value)):
        forms["json"] = json.loads(plain)
    for form in ("html", "markdown", "latex"):
        with contextlib.suppress(Exception):
            if hasattr(type(value), method := f"_repr_{form}_"):
                forms[form] = getattr(value, method)()
    is_table = isinstance(value, getattr(sys.modules.get("pandas"), "DataFrame", ()))
    if is_table and value.size <= _MAX_CELLS:
        with contextlib.suppress(Exception):
            forms["data"] = {
                str(name): json.loads(column.to_json(orient="values", date_format="iso", double_precision=15))
                for name, column in value.items()
            }
    return values.as_json(forms)
