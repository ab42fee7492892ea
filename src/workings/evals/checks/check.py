"""What every check is, and what it looks at."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Protocol

from workings.evals.playing import Played, Script
from workings.sandbox import AsyncSandbox
from workings.trace.transcript import FileRecord


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """What an agent left behind. Its processes have ended, and its files are copies."""

    question: str
    answer: str
    status: str = "answered"
    """`answered` or `needs_input`. A run that ended otherwise has failed, and is not checked."""
    files: Mapping[str, FileRecord] = field(default_factory=dict)
    """The files that it made or changed, by name. Each has `.read()`."""
    _inputs: Mapping[str, FileRecord] = field(default_factory=dict, repr=False)
    """The files that it was given, as they were then."""
    _shown: Sequence[FileRecord] = field(default=(), repr=False)
    """The figures, images and tables that steps which succeeded displayed."""
    _script: Script = field(default=(), repr=False)
    """The agent's own steps, without any that an injected fault stopped."""
    _called_tools: bool = False
    """Then its steps cannot be run again, since a check never calls a tool."""
    _is_output: bool = False
    """This is the agent's code run on fresh data: `answer` is all that it printed, and no model wrote it."""


class Bench(Protocol):
    """What the checks of one attempt share. All of it is made on first use, and closed after the last check."""

    async def box(self) -> AsyncSandbox:
        """A new, untraced sandbox that holds copies of the inputs and then of the agent's files."""

    async def own_box(self) -> AsyncSandbox:
        """As `box`, but shared with no other check: for code that may change the files."""

    async def replayed(self) -> Played:
        """The agent's steps run again on the same inputs in a new sandbox, with its charts described."""


class CheckBroke(Exception):
    """The check itself could not be made. The trial is then an error, and neither passes nor fails."""


class Check:
    name: ClassVar[str]
    """Its key in a task."""
    score: ClassVar[Literal["correctness", "artifacts", "honesty", "planning"]] = "correctness"
    """The score that it counts towards."""
    needs_charts: ClassVar[bool] = False
    options: ClassVar[tuple[str, ...]] = ()
    """The other keys that it takes."""
    accepts_question: ClassVar[bool] = False
    """Can a run that stopped to ask the user pass?"""

    @property
    def follows_data(self) -> bool:
        """Does it test something that code computes from the files, so that it also holds on fresh data?"""
        return False

    async def problem(self, attempt: Attempt, bench: Bench) -> str | None:
        """Why the attempt does not pass, in one line, or None. Raises `CheckBroke`."""
        if attempt.status == "needs_input" and not self.accepts_question:
            return "It asked the user a question, and gave no result."
        return await self._problem(attempt, bench)

    async def _problem(self, attempt: Attempt, bench: Bench) -> str | None:
        raise NotImplementedError


class DataCheck(Check):
    @property
    def follows_data(self) -> bool:
        return True


CheckSpec = Mapping[str, Any] | Callable[[Attempt], bool | Awaitable[bool | None] | None]
