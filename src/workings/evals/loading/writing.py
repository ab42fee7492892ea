"""Writes a task as a folder that `load_suite` reads back: task.yaml, files/ and expected/."""

import contextlib
import dataclasses
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from workings.errors import InputError
from workings.evals.task import Task, case_of
from workings.sandbox.names import USUAL_WORKDIR, relative_name

Files = dict[str, bytes | str | Path]
"""What a folder is to hold, by name."""

TASK_FILE = "task.yaml"


class LeftOut(Exception):
    """This task cannot be converted. The message says why."""


@dataclasses.dataclass
class Converted:
    tasks: list[Task] = dataclasses.field(default_factory=list)
    left_out: dict[str, str] = dataclasses.field(default_factory=dict)
    """The reason, by the task's id."""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Our reader takes 1e3 for a number, and only in double quotes do the odd line ends survive.
        quoted = re.search(r"^[-+]?[\d.]+[eE][-+]?\d+$|[\x85\u2028\u2029]", data)
        style = '"' if quoted else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def task_files(task: Task) -> Files:
    """The task has no generator."""
    if task.tools is not None:
        raise LeftOut("its tools cannot be written to a file")
    fields = {field.name: getattr(task, field.name) for field in dataclasses.fields(task)}
    return described(fields | {"files": case_of(task, "").files})


def described(fields: Mapping[str, Any], comment: str = "") -> Files:
    """The same from a task's fields, which need not be complete. What has its default value is left out."""
    usual = {field.name: field.default for field in dataclasses.fields(Task)}
    data = {key: fields[key] for key in usual if key in fields and fields[key] not in (usual[key], {}, [])}
    folder: Files = {}
    if "files" in data:
        data["files"] = {name: _input(name, content, folder) for name, content in data["files"].items()}
    for key in data.keys() & {"limits", "budget"}:
        given = data[key]
        data[key] = {
            name: value for name, value in vars(given).items() if value != getattr(type(given), name)
        }
    if "checks" in data:
        data["checks"] = [_check(check, number, folder) for number, check in enumerate(data["checks"], 1)]
    text = yaml.dump(_plain(data), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)
    return folder | {TASK_FILE: text + comment}


def _input(name: str, content: bytes | str | Path, folder: Files) -> dict[str, str]:
    if isinstance(content, str) and "{{" in content:  # canaries are filled in only in text
        return {"text": content}
    path = f"files/{relative_name(name, USUAL_WORKDIR)}"
    folder[path] = content
    return {"path": path}


def _check(check: object, number: int, folder: Files) -> dict[str, Any]:
    if not isinstance(check, Mapping):
        raise LeftOut("one of its checks is a Python function")
    written = dict(check)
    for key in ("like", "verifier"):
        value = check.get(key)
        if isinstance(value, os.PathLike):
            written[key] = f"expected/{number}/{Path(value).name}"
            folder[written[key]] = Path(value)
        elif isinstance(value, bytes):
            written[key] = f"expected/{number}/{Path(str(next(iter(check.values())))).name}"
            folder[written[key]] = value
    return written


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):  # from numpy
        return _plain(value.tolist())
    if value is None or type(value) in (str, int, float, bool):
        return value
    raise LeftOut(f"it holds a {type(value).__name__}, which YAML cannot")


def folder_name(task_id: str, taken: Iterable[str]) -> str:
    """Safe in a shell, on any file system and as the name of an image."""
    plain = re.sub(r"[^a-z0-9]+", "-", task_id.lower())[:80].strip("-") or "task"
    name, count = plain, 1
    while name in taken:
        count += 1
        name = f"{plain}-{count}"
    return name


@contextlib.contextmanager
def new_folder(folder: Path) -> Iterator[None]:
    """Nothing is overwritten, and no task of an earlier export lingers among the new ones."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} is there already. Give a new or empty folder.")
        yield
    except OSError as error:
        raise InputError(f"Cannot write {error.filename or folder}: {error.strerror}.") from None


def write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            shutil.copyfile(content, path)
        else:
            path.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        if name in ("tests/test.sh", "solution/solve.sh"):
            path.chmod(0o755)
