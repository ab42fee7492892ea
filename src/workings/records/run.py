"""A whole run, the same for our own and for an imported one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from workings.records.activity import Activity, Environment, ModelCall
from workings.records.artifact import Artifact, InputFile
from workings.records.claim import Claim, cautions_of
from workings.records.decision import CallDecision
from workings.records.derivation import Caution
from workings.records.step import Call, Step
from workings.records.usage import Usage

A = TypeVar("A", bound=Activity)

FAILED = ("failed", "out_of_budget", "no_answer", "error", "died")
"""The one meaning of a failed run: it owed a result, nobody stopped it, and there is none."""
STATUSES = ("answered", "needs_input", "cancelled", "running", "ok", *FAILED)
"""A script that no agent ran ends as `ok` or `error`. `died`: its process ended before it did."""


@dataclass(frozen=True)
class EarlierAnswer:
    text: str
    questions: int
    """How many of the conversation's questions came before it."""
    steps: int
    """How many of its steps did. Profiles and tools' results are not counted."""


@dataclass(frozen=True, kw_only=True)
class RecordedRun:
    id: str = ""
    """As its source gave it, or else the trace's."""
    trace_id: str = ""
    status: str = "running"
    question: str = ""
    decision: CallDecision | None = None
    """If the run goes on from a tool call at which the one before it paused. Both have the same question."""
    answer: str = ""
    answered: bool = True
    """False where `answer` only says why the run stopped, or what it waits for. That is not audited."""
    claims: tuple[Claim, ...] = ()
    audit_rules: int | None = None
    """The version of the rules that found the claims. None if it was not audited."""

    root: Activity = field(default_factory=Activity, repr=False)
    activities: tuple[Activity, ...] = field(default=(), repr=False)
    """In the order that they started. The root is among them."""
    inputs: tuple[InputFile, ...] = ()
    """The files that the user gave, in this turn or an earlier one."""
    has_usage: bool = True
    """Does `usage` hold all that the model used?"""
    is_opaque: bool = False
    """The user's own agent did its work where nothing recorded it."""
    has_content: bool = True
    """False if it was stored with `store_content` off: there is nothing to audit, replay or read."""

    earlier_turns: tuple["RecordedRun", ...] = field(default=(), repr=False)
    """Each on its own. An imported run has none, and brings along only the three fields below."""
    earlier_steps: tuple[Step, ...] = field(default=(), repr=False)
    """Evidence from before the first step: earlier turns, the profiles of the files, and tools' results."""
    earlier_questions: tuple[str, ...] = ()
    earlier_answers: tuple[EarlierAnswer, ...] = ()

    agent: str | None = None
    model: str | None = None
    instructions: str = ""
    budget: Mapping[str, Any] | None = None
    conversation_id: str | None = None
    tags: Sequence[str] = ()
    revision: str | None = None
    format: str | None = None
    """The one that it was read from. None for a run that we recorded."""
    replay_of: str | None = None
    """This and the next two are of a replay: the trace that it repeated, and what it found."""
    replay_status: str | None = None
    replay_claims: Any = None

    @property
    def span_id(self) -> str:
        return self.root.span_id

    @property
    def seconds(self) -> float | None:
        return self.root.seconds

    @property
    def failed(self) -> bool:
        return self.status in FAILED

    @property
    def answer_claims(self) -> tuple[Claim, ...]:
        """Without those inside its files."""
        return tuple(claim for claim in self.claims if not claim.file)

    @property
    def cautions(self) -> tuple[Caution, ...]:
        return cautions_of(self.claims)

    @property
    def has_answer(self) -> bool:
        return self.answered and bool(self.answer.strip())

    def of_type(self, kind: type[A]) -> tuple[A, ...]:
        """Without our own housekeeping."""
        return tuple(each for each in self.activities if isinstance(each, kind) and not each.internal)

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """Its code and edits."""
        return tuple(step for step in self.of_type(Step) if step.is_code)

    @cached_property
    def as_earlier_steps(self) -> tuple[Step, ...]:
        """Its steps as a later turn has them."""
        return tuple(replace(step, number=None) for step in self.steps)

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        """Its code, edits and tool calls."""
        calls = map(Call.of, self.of_type(Step))
        return tuple(
            c if self.has_content else replace(c, input=None, output=None, files=None) for c in calls
        )

    @cached_property
    def model_calls(self) -> tuple[ModelCall, ...]:
        return tuple(each for each in self.activities if isinstance(each, ModelCall))

    @cached_property
    def usage(self) -> Usage:
        """As far as it was recorded."""
        return Usage.total(call.usage for call in self.model_calls)

    @property
    def tokens(self) -> int | None:
        return self.usage.tokens if self.has_usage else None

    @property
    def cost(self) -> float | None:
        """US dollars."""
        return self.usage.cost if self.has_usage else None

    @property
    def artifacts(self) -> dict[str, Artifact]:
        """The last version of each that it made, by name."""
        return {file.name: file for step in self.steps for file in step.artifacts or ()}

    @property
    def environment(self) -> Environment | None:
        return next((each.environment for each in self.activities if each.environment), None)

    @property
    def answers(self) -> tuple[EarlierAnswer, ...]:
        """The earlier answers of the turn that follows this one."""
        steps = sum(step.is_code for step in (*self.earlier_steps, *self.steps))
        own = EarlierAnswer(self.answer, len(self.earlier_questions) + 1, steps)
        return (*self.earlier_answers, own) if self.has_answer else self.earlier_answers
