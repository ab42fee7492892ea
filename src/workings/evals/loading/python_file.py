"""Tasks from a Python file. This runs the user's own code, here on the host."""

import re
import sys
import traceback
from pathlib import Path

from workings.errors import InputError, WorkingsError
from workings.evals.suite import Suite
from workings.evals.task import Task
from workings.user_code import module_from_file

_TASKS = re.compile(rb"\bTask\(|^tasks\s*[:=]", re.MULTILINE)


def makes_tasks(path: Path) -> bool:
    """Told without running it: a folder also holds verifiers, and scripts that are a task's input."""
    source = path.read_bytes()
    return b"workings" in source and _TASKS.search(source) is not None


def python_suite(path: Path) -> Suite:
    whole = path.resolve()
    # As for a script, the modules beside it can be imported. They come last, so that they shadow nothing.
    if str(whole.parent) not in sys.path:
        sys.path.append(str(whole.parent))
    try:
        names = vars(module_from_file(whole))
    except (Exception, SystemExit) as error:
        lines = [
            line.lineno for line in traceback.extract_tb(error.__traceback__) if line.filename == str(whole)
        ]
        place = f"{path}, line {lines[-1]}" if lines else path
        kind = "" if isinstance(error, WorkingsError) else f"{type(error).__name__}: "
        raise InputError(f"{place}: {kind}{error}") from None
    tasks = names.get("tasks")
    if tasks is None:
        tasks = list({id(value): value for value in names.values() if isinstance(value, Task)}.values())
    if not isinstance(tasks, list | tuple):
        raise InputError(f"{path}: `tasks` must be a list of Task objects, not {tasks!r:.80}.")
    if not tasks:
        raise InputError(f"{path} has no tasks. Give it a list `tasks` of Task objects.")
    return Suite(path.stem, tuple(tasks))
