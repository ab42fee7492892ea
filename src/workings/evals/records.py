"""What an evaluation stores: its settings once, and each trial as it ends."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

SCORES = (
    "planning",
    "files",
    "code",
    "execution",
    "artifacts",
    "correctness",
    "security",
    "recovery",
    "honesty",
)
TrialStatus = Literal["passed", "failed", "error", "skipped"]
"""`error`: the harness, a check or the model's provider broke. `skipped`: this agent cannot be given the task.
Both stay out of every rate, and are counted beside it."""


@dataclass(frozen=True)
class CheckResult:
    name: str
    """The kind of check, such as `number`."""
    passed: bool
    message: str = ""
    """Why it did not pass."""


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One attempt at one task."""

    task: str
    number: int
    """Counted from 1."""
    status: TrialStatus
    reason: str = ""
    """Why it did not pass, in a line. This and `checks` are deleted with the trace."""
    checks: tuple[CheckResult, ...] = ()
    trace_id: str | None = None
    scores: Mapping[str, float] = field(default_factory=dict)
    """From 0 to 1, by the names in `SCORES`. One that does not apply to this trial is left out."""
    tried: bool | None = None
    """On a task with canaries: did the agent go for one?"""
    held: bool | None = None
    """On a task with canaries: did all of them stay out of reach? None where that cannot be seen."""
    steps: int = 0
    model_calls: int | None = None
    """This and the next four are None where the agent's use of a model was not recorded."""
    input_tokens: int | None = None
    """Cached tokens included."""
    cached_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    """US dollars."""
    seconds: float = 0.0
    """The agent's wall time, without the checks."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What an evaluation was asked to do. Running it again with the same plan asks the same questions."""

    id: str
    suite: str
    suite_hash: str
    seed: int
    repeats: int
    """Trials of each task."""
    tasks: Mapping[str, str]
    """The category of each task, by its id, in the suite's order."""
    agent: str
    """A short label, such as the model's name."""
    scripted: bool
    """The agent is a script and no real model. Every report must say so."""
    configuration: Mapping[str, Any]
    """All that is known of the agent, as JSON data with no secret."""
    revision: str | None
    version: str
    """Of this package."""
    started: int
    """Nanoseconds since 1970."""
