"""The suite `tools`: tasks in a small company's systems, each with a reference for either tool mode."""

from workings.evals.suites.tools import many_calls, serial
from workings.evals.task import Task

TASKS = tuple(
    value for module in (many_calls, serial) for value in vars(module).values() if isinstance(value, Task)
)
