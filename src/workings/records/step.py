"""Something that the model had done: code, a command, a query, an edit or a call to a tool."""

import json
import re
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from workings.records.activity import Activity, Kind
from workings.records.artifact import Artifact
from workings.records.derivation import Shown
from workings.records.passage import Passage

Language = Literal["python", "shell", "sql", "edit", "tool", "profile"]
"""A `profile` is what the model was told about its files. Nothing ran, but it is evidence too."""

QUERY_TOOL = "query_user_database"
"""The call that `run_sql` makes for a database that was given by its URL."""
STOPPED = "Stopped"
"""The name of the error of a step that its caller cancelled."""

_TRACEBACK = re.compile(r"^(?:-{20,}\n)?(?:\w+ +)?Traceback \(most recent call last\)", re.MULTILINE)


@dataclass(frozen=True)
class Step(Activity):
    code: str = ""
    """Of an edit, its diff."""
    output: str | None = None
    """All of its text, in the order that a notebook shows it."""
    ok: bool | None = None
    language: Language = "python"
    _: KW_ONLY
    kind: Kind = "execution"
    number: int | None = None
    """Counted from 1 in its run. None in an earlier turn, and for what is neither code nor an edit."""
    artifacts: tuple[Artifact, ...] | None = None
    more_files: bool = False
    """It may have made files besides `artifacts`: its record lists only those that were shown or cited."""
    cut: bool = False
    """Part of the evidence was dropped or redacted."""
    outdated: bool = False
    """An input file, or the way it is read, has changed since."""
    line: int | None = None
    """Of a tool call: where in its cell it was made. Of code that was interrupted: how far it had come."""

    # Code.
    cell_id: str | None = None
    stdout: str | None = None
    stderr: str | None = None
    value: str | None = None
    shown: tuple[Shown, ...] = field(default=(), repr=False)
    """What its sandbox recorded of the values in its output."""
    passages: tuple[Passage, ...] = field(default=(), repr=False)
    """What the files and charts that it made say."""
    exit_code: int | None = None
    variables_kept: bool | None = None
    dropped_bytes: int | None = None
    cpu_seconds: float | None = None
    peak_memory_mb: float | None = None
    suspended: bool = False
    """It waited at a tool call. It was undone, or a later step is the whole of it."""
    fault: str | None = None
    """The kind that an evaluation injected into it."""

    # An edit.
    command: str | None = None
    path: str = ""

    # A tool call. Code that another agent ran through a tool has its name too.
    tool: str | None = None
    arguments: Any = None
    result: Any = None
    replayed: bool = False
    """It was not made again, and its result is the journal's."""

    @property
    def is_code(self) -> bool:
        """Or an edit, which stands for code that writes a file."""
        return self.language not in ("tool", "profile")

    @property
    def failed(self) -> bool:
        """Where the outcome was not recorded, a traceback tells."""
        return bool(_TRACEBACK.search(self.output or "")) if self.ok is None else not self.ok

    @property
    def needed_a_decision(self) -> bool:
        return self.error is not None and self.error.name == "DecisionNeeded"

    @property
    def was_interrupted(self) -> bool:
        """It ended, if it did, for a reason that is not in its code."""
        stopped = self.error is not None and self.error.name in (STOPPED, "CancelledError")
        return stopped or self.needed_a_decision or self.status == "timeout" or not self.has_ended

    @property
    def ran_here(self) -> bool:
        """In a sandbox of ours, which records every input and every file."""
        return bool(self.environment and self.environment.sandbox_id)

    @property
    def lacks_files(self) -> bool:
        """May it have made a file that is not among its artifacts?"""
        return self.artifacts is None or self.more_files


@dataclass(frozen=True, kw_only=True)
class Call:
    """A step as a user's grader sees it."""

    span_id: str
    tool: str
    """The tool's recorded name, or else the language."""
    language: str | None
    """`python`, `shell`, `sql` or `edit`. None for a tool that runs no code."""
    step: int | None
    """Counted from 1, as claims count it. None for a tool that runs no code."""
    input: str | None
    """The code, an edit's diff, or a tool's arguments as JSON."""
    output: str | None
    ok: bool | None
    files: tuple[str, ...] | None
    """The names of the files that it made or changed."""

    @classmethod
    def of(cls, step: Step) -> "Call":
        given = step.code or " ".join(filter(None, (step.command, step.path))) or None
        if not step.is_code:
            given = step.asked if step.arguments is None else step.arguments
        if not isinstance(given, str | None):
            given = json.dumps(given, ensure_ascii=False, sort_keys=True, default=str)
        listed = step.is_code and step.artifacts is not None
        return cls(
            span_id=step.span_id,
            tool=step.tool or step.language,
            language=step.language if step.is_code else None,
            step=step.number,
            input=given,
            output=step.output,
            ok=False if step.is_code and step.failed else step.ok,
            files=tuple(file.name for file in step.artifacts or ()) if listed else None,
        )
