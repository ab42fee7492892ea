"""A named list of tasks."""

from collections import Counter
from dataclasses import dataclass

from workings.errors import InputError
from workings.evals.task import Task


@dataclass(frozen=True)
class Suite:
    name: str
    tasks: tuple[Task, ...]

    def __post_init__(self) -> None:
        if not self.tasks:
            raise InputError(f"The suite {self.name} has no tasks.")
        for task in self.tasks:
            if not isinstance(task, Task):
                raise InputError(f"The suite {self.name} holds something that is not a Task: {task!r:.80}.")
        name, count = Counter(task.id for task in self.tasks).most_common(1)[0]
        if count > 1:
            raise InputError(f"The suite {self.name} has {count} tasks with the id {name}.")
