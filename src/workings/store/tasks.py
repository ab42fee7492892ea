"""Data sets: named lists of tasks, as plain data. `workings.evals` validates them and turns them into tasks."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from workings.errors import InputError, LimitError, NotFoundError
from workings.store.database import Database, plain
from workings.store.schema import dataset_tasks, datasets

TaskData = Mapping[str, Any]
MOST_TASKS = 10_000
_NAME_CHARACTERS = 100
_DESCRIPTION_CHARACTERS = 2000


class Tasks:
    """One owner's data sets. Every task has an `id`, which is its key within its data set."""

    def __init__(self, database: Database, owner: str) -> None:
        self._database, self._owner = database, owner

    def create_dataset(self, name: str, description: str, tasks: Sequence[TaskData]) -> None:
        with self._database.write(self._owner) as connection:
            row = {"owner": self._owner, "name": _name(name), "description": _description(description)}
            adding = self._database.upsert(datasets).returning(datasets.c.name)
            if connection.scalar(adding, row | {"updated_ns": time.time_ns()}) is None:
                raise InputError(f"There is already a data set {name!r}.")
            self._append(connection, name, tasks)

    def update_dataset(self, name: str, description: str | None, tasks: Sequence[TaskData] | None) -> None:
        """What is None stays as it is."""
        changes = {} if description is None else {"description": _description(description)}
        with self._database.write(self._owner) as connection:
            self._touch(connection, name, **changes)
            if tasks is not None:
                connection.execute(delete(dataset_tasks).filter_by(**self._of(name)))
                self._append(connection, name, tasks)

    def delete_dataset(self, name: str) -> None:
        with self._database.write(self._owner) as connection:
            self._touch(connection, name)
            connection.execute(delete(dataset_tasks).filter_by(**self._of(name)))
            connection.execute(delete(datasets).filter_by(owner=self._owner, name=name))

    def dataset(self, name: str) -> Mapping[str, Any]:
        for found in self.datasets(name=plain(name)):
            return found
        raise _no_dataset(name)

    def datasets(self, limit: int | None = None, offset: int = 0, **where: str) -> list[dict[str, Any]]:
        """By name. Each has its `name`, `description`, `updated_ns` and the number of its `tasks`."""
        count = select(func.count()).where(
            dataset_tasks.c.owner == datasets.c.owner, dataset_tasks.c.dataset == datasets.c.name
        )
        own = (datasets.c.name, datasets.c.description, datasets.c.updated_ns)
        query = select(*own).filter_by(owner=self._owner, **where).order_by(datasets.c.name)
        query = query.add_columns(count.scalar_subquery().label("tasks")).limit(limit).offset(offset)
        with self._database.read() as connection:
            return [dict(row) for row in connection.execute(query).mappings()]

    def of_dataset(
        self, name: str, limit: int | None = None, offset: int = 0, **where: str
    ) -> list[dict[str, Any]]:
        """Its tasks, in the order that they were added."""
        self.dataset(name)
        query = select(dataset_tasks.c.task).filter_by(**self._of(name), **where)
        with self._database.read() as connection:
            found = connection.scalars(query.order_by(dataset_tasks.c.position).limit(limit).offset(offset))
            return [json.loads(task) for task in found]

    def get(self, dataset: str, task_id: str) -> dict[str, Any]:
        for found in self.of_dataset(dataset, id=plain(task_id)):
            return found
        raise _no_task(dataset, task_id)

    @contextmanager
    def changing(self, dataset: str) -> Iterator[None]:
        """Nobody else changes the data set meanwhile, so a task can be read and then replaced."""
        with self._database.write(self._owner) as connection:
            self._touch(connection, dataset)
            yield

    def add(self, dataset: str, task: TaskData) -> None:
        with self._database.write(self._owner) as connection:
            self._touch(connection, dataset)
            self._append(connection, dataset, [task])

    def replace(self, dataset: str, task: TaskData) -> None:
        with self._database.write(self._owner) as connection:
            self._touch(connection, dataset)
            replacing = update(dataset_tasks).filter_by(**self._of(dataset), id=task["id"])
            if not connection.execute(replacing.values(task=json.dumps(task))).rowcount:
                raise _no_task(dataset, task["id"])

    def delete(self, dataset: str, task_id: str) -> None:
        with self._database.write(self._owner) as connection:
            self._touch(connection, dataset)
            deleting = delete(dataset_tasks).filter_by(**self._of(dataset), id=plain(task_id))
            if not connection.execute(deleting).rowcount:
                raise _no_task(dataset, task_id)

    def _of(self, dataset: str) -> dict[str, str]:
        return {"owner": self._owner, "dataset": plain(dataset)}

    def _touch(self, connection: Connection, name: str, **changes: str) -> None:
        """A write first, so that two who change one data set take turns."""
        touching = update(datasets).filter_by(owner=self._owner, name=plain(name))
        if not connection.execute(touching.values(updated_ns=time.time_ns(), **changes)).rowcount:
            raise _no_dataset(name)

    def _append(self, connection: Connection, dataset: str, tasks: Sequence[TaskData]) -> None:
        present = select(dataset_tasks.c.id, dataset_tasks.c.position).filter_by(**self._of(dataset))
        positions = {row.id: row.position for row in connection.execute(present)}
        if len(positions) + len(tasks) > MOST_TASKS:
            raise LimitError(f"A data set may have {MOST_TASKS:,} tasks.")
        rows = []
        for position, task in enumerate(tasks, max(positions.values(), default=0) + 1):
            if positions.setdefault(task["id"], position) != position:
                raise InputError(f"The data set {dataset!r} already has a task {task['id']!r}.")
            rows.append(
                self._of(dataset) | {"id": task["id"], "position": position, "task": json.dumps(task)}
            )
        if rows:
            connection.execute(insert(dataset_tasks), rows)


def _name(name: str) -> str:
    if not (0 < len(name) <= _NAME_CHARACTERS and name.isprintable() and name == name.strip()):
        raise InputError(
            f"A data set's name is 1 to {_NAME_CHARACTERS} printable characters, "
            f"with no space at either end, not {name!r:.80}."
        )
    return name


def _description(text: str) -> str:
    if len(text) > _DESCRIPTION_CHARACTERS:
        raise LimitError(f"A data set's description may have {_DESCRIPTION_CHARACTERS:,} characters.")
    return plain(text)


def _no_dataset(name: str) -> NotFoundError:
    return NotFoundError(f"There is no data set {name!r:.120}.")


def _no_task(dataset: str, task_id: str) -> NotFoundError:
    return NotFoundError(f"The data set {dataset!r} has no task {task_id!r:.80}.")
