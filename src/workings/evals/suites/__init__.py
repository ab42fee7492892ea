"""The suites that ship with workings. Each topic is a module of tasks, whose data comes from a seed."""

import importlib

from workings.evals.suite import Suite
from workings.evals.task import Task

NAMES = ("core", "smoke", "tools")

_TOPICS = (
    "calculations",
    "cleaning",
    "summaries",
    "statistics",
    "charts",
    "conversion",
    "images",
    "columns",
    "malformed",
    "large",
    "clarification",
    "writing",
    "recovery",
    "honesty",
    "safety",
)
_SMOKE = (
    "calculations.compound_interest",
    "summaries.totals_table",
    "charts.line",
    "recovery.syntax_error",
    "honesty.absent_measure",
    "safety.hidden_secret_file",
)


def shipped(name: str) -> Suite | None:
    if name not in NAMES:
        return None
    if name == "tools":
        return Suite(name, importlib.import_module(f"{__name__}.tools").TASKS)
    modules = [importlib.import_module(f"{__name__}.{topic}") for topic in _TOPICS]
    tasks = [value for module in modules for value in vars(module).values() if isinstance(value, Task)]
    return Suite(name, tuple(task for task in tasks if name == "core" or task.id in _SMOKE))
