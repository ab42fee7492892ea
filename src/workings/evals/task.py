"""A task, and the concrete case that one trial of it gets."""

import dataclasses
import os
import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from workings.agent import Budget
from workings.errors import InputError, WorkingsError
from workings.evals.checks import Check, CheckSpec, parse_check
from workings.evals.faults import Fault, FaultSpec, parse_fault
from workings.evals.reference import ReferenceSpec, Solution, ToolMode, parse_reference
from workings.sandbox import Limits

if TYPE_CHECKING:
    from workings.tools.toolbox import Toolbox

Content = bytes | str | os.PathLike[str]
"""A file's bytes, its text, or where it is on the host. A `str` is always text."""

_ID = re.compile(r"[^\s/\\]([^/\\]{0,198}[^\s/\\])?")
_GENERATED = ("question", "files", "checks", "faults", "reference", "tools")


@dataclass(frozen=True, kw_only=True)
class Task:
    """A question with its files, and the checks that a good result passes. docs/tasks.md has every form."""

    id: str
    question: str = ""
    files: Mapping[str, Content] | Sequence[str | os.PathLike[str]] = field(default=(), repr=False)
    """Contents by name, or a list of paths."""
    checks: Sequence[CheckSpec] = ()
    faults: Sequence[FaultSpec] = ()
    reference: ReferenceSpec = ()
    """The steps of a solution, which the scripted model `reference` plays."""
    tools: "Toolbox | None" = field(default=None, repr=False)
    """What the agent may call. A toolbox that a generator gives is closed when its trial ends."""
    category: str = "capability"
    limits: Limits | None = None
    budget: Budget | None = None
    generate: Callable[[random.Random], Mapping[str, Any]] | None = None
    """Gives any of `question`, `files`, `checks`, `faults`, `reference` and `tools`, from a seeded generator."""
    fresh_data: bool = True
    """Whether the agent's code must also be right on the files of another seed."""

    def __post_init__(self) -> None:
        if not (isinstance(self.id, str) and _ID.fullmatch(self.id) and self.id.isprintable()):
            raise InputError(f"A task's id is 1 to 200 characters with no slash, not {self.id!r:.80}.")
        kinds = {"category": str, "limits": Limits | None, "budget": Budget | None, "fresh_data": bool}
        for name, kind in kinds.items():
            if not isinstance(getattr(self, name), kind):
                raise InputError(f"Task {self.id}: {name} cannot be {getattr(self, name)!r:.80}.")
        if self.tools is not None:
            from workings.tools.toolbox import Toolbox

            if not isinstance(self.tools, Toolbox):
                raise InputError(f"Task {self.id}: tools must be a Toolbox, not {self.tools!r:.80}.")
        if self.generate is None:
            case_of(self, "")


@dataclass(frozen=True, kw_only=True)
class Case:
    """A task with its data generated and its parts validated."""

    task: Task
    question: str
    files: Mapping[str, bytes | str | Path]
    checks: tuple[Check, ...]
    faults: tuple[Fault, ...]
    reference: Solution | None
    tools: "Toolbox | None" = None

    def close(self) -> None:
        """Closes a toolbox that was made for this case alone."""
        if self.tools is not None and self.tools is not self.task.tools:
            self.tools.close()


def trial_seed(seed: int, task: Task, number: int) -> str:
    """Each trial has data of its own, and the same data in every run with this seed."""
    return f"{seed}/{task.id}/{number}"


def generated(task: Task, seed: str) -> Task:
    """The task as it would be written out for this seed, with no generator."""
    if task.generate is None:
        return task
    try:
        parts = task.generate(random.Random(seed))
    except Exception as error:
        raise InputError(f"Task {task.id}: its generator raised {type(error).__name__}: {error}") from error
    if not isinstance(parts, Mapping) or parts.keys() - set(_GENERATED):
        raise InputError(f"Task {task.id}: its generator must give a mapping of: {', '.join(_GENERATED)}.")
    return dataclasses.replace(task, generate=None, **parts)


def case_of(task: Task, seed: str, mode: ToolMode = "code") -> Case:
    written = generated(task, seed)
    try:
        if not (isinstance(written.question, str) and written.question.strip()):
            raise InputError("it needs a question.")
        if not _listed(written.checks, "checks"):
            raise InputError("it needs at least one check, or it could never fail.")
        files = _files(written.files)
        return Case(
            task=task,
            question=written.question,
            files=files,
            checks=tuple(map(parse_check, written.checks)),
            faults=tuple(parse_fault(fault, files) for fault in _listed(written.faults, "faults")),
            reference=parse_reference(written.reference, mode),
            tools=written.tools,
        )
    except WorkingsError as error:
        raise InputError(f"Task {task.id}: {error}") from None


def content_of(file: bytes | str | Path) -> bytes:
    return file.read_bytes() if isinstance(file, Path) else file.encode() if isinstance(file, str) else file


def _listed(value: object, name: str) -> Sequence[Any]:
    if not isinstance(value, list | tuple):
        raise InputError(f"{name} must be a list, not {value!r:.80}.")
    return value


def _files(files: Mapping[str, Content] | Sequence[str | os.PathLike[str]]) -> dict[str, bytes | str | Path]:
    if not isinstance(files, Mapping):
        if not all(isinstance(path, str | os.PathLike) for path in _listed(files, "files")):
            raise InputError("files must be a list of paths, or contents by name.")
        paths = [Path(path) for path in files]
        if len(files := {path.name: path for path in paths}) < len(paths):
            raise InputError("two of its files have the same name.")
    found: dict[str, bytes | str | Path] = {}
    for name, content in files.items():
        parts = PurePosixPath(name).parts if isinstance(name, str) else ()
        if not parts or parts[0] == "/" or ".." in parts or "\0" in name:
            raise InputError(f"{name!r:.80} is not a name inside the working folder.")
        if not isinstance(content, bytes | str | os.PathLike):
            raise InputError(f"the file {name} must be bytes, text or a Path, not {type(content).__name__}.")
        if isinstance(content, os.PathLike) and not os.path.isfile(content):
            raise InputError(f"there is no file {os.fspath(content)}.")
        found["/".join(parts)] = Path(content).absolute() if isinstance(content, os.PathLike) else content
    return found
