"""Writes a suite out, a folder for each task."""

from collections.abc import Callable, Iterable
from pathlib import Path

from workings.evals.loading.writing import (
    Converted,
    Files,
    LeftOut,
    folder_name,
    new_folder,
    task_files,
    write_files,
)
from workings.evals.task import Task, generated, trial_seed


def export_tasks(
    tasks: Iterable[Task], folder: Path, seed: int = 0, form: Callable[[Task], Files] = task_files
) -> Converted:
    """A generated task is written with the data of its first trial under this seed."""
    result = Converted()
    names: set[str] = set()
    with new_folder(folder):
        for task in tasks:
            try:
                files = form(generated(task, trial_seed(seed, task, 1)))
            except LeftOut as reason:
                result.left_out[task.id] = str(reason)
                continue
            names.add(name := folder_name(task.id, names))
            write_files(folder / name, files)
            result.tasks.append(task)
    return result
