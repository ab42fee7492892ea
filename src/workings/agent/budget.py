"""What one run may spend, and what it has spent."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator
from contextvars import ContextVar
from dataclasses import dataclass, field

from workings.agent.records import RunUsage
from workings.models import Reply
from workings.records import Usage
from workings.validation import Count, PositiveAmount, PositiveCount, checked


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Limits of one request. None means no limit."""

    steps: int = 20
    """Cells, commands and edits that the model asks for."""
    retries: int = 3
    """Further tries after failed steps or unusable replies in a row."""
    tokens: int | None = None
    """Read and written, over all model calls."""
    cost: float | None = None
    """US dollars."""
    seconds: float | None = 900
    """Wall time, not counting the wait for a model to download."""

    def __post_init__(self) -> None:
        checked(Count, self.steps, "The budget for steps")
        checked(Count, self.retries, "The budget for retries")
        for name, kind in (("tokens", PositiveCount), ("cost", PositiveAmount), ("seconds", PositiveAmount)):
            if (value := getattr(self, name)) is not None:
                checked(kind, value, f"The budget for {name}")


class OutOfBudget(Exception):
    """Ends a run. The message completes "I could not finish: ..."."""


_deadline: ContextVar[asyncio.Timeout | None] = ContextVar("workings_deadline", default=None)


@contextlib.asynccontextmanager
async def time_budget(seconds: float | None) -> AsyncIterator[asyncio.Timeout]:
    async with asyncio.timeout(seconds) as deadline:
        token = _deadline.set(deadline)
        try:
            yield deadline
        finally:
            _deadline.reset(token)


def extend_deadline(seconds: float) -> None:
    """For a wait that is not the agent's doing."""
    if (deadline := _deadline.get()) and not deadline.expired() and (when := deadline.when()) is not None:
        deadline.reschedule(when + seconds)


@dataclass
class Meter:
    budget: Budget
    most_output_tokens: int | None = None
    steps: int = 0
    failures_in_a_row: int = 0
    model_calls: int = 0
    used: Usage = field(default_factory=Usage.total)
    started: float = field(default_factory=time.monotonic)

    @property
    def steps_left(self) -> int:
        return self.budget.steps - self.steps

    def room_for_reply(self, prompt_tokens: int, token_price: float | None) -> int | None:
        """How many tokens the reply to such a prompt may have. None means any number."""
        budget, limits = self.budget, []
        if budget.tokens:
            limits.append(budget.tokens - self.used.input_tokens - self.used.output_tokens - prompt_tokens)
            if limits[0] <= 0:
                raise OutOfBudget(
                    f"the budget for tokens ({budget.tokens:,}) has no room for the next request"
                )
        if self.most_output_tokens:
            limits.append(self.most_output_tokens - self.used.output_tokens)
        if budget.cost and token_price:
            limits.append(math.ceil((budget.cost - (self.used.cost or 0)) / token_price))
        return min(limits, default=None)

    @property
    def can_retry(self) -> bool:
        """Whether there is room to send an answer back and run one more step."""
        return self.steps_left > 0 and self.budget.retries > 0 and self._exhausted() is None

    def before_model_call(self) -> None:
        if reason := self._exhausted():
            raise OutOfBudget(reason)

    def after_model_call(self, reply: Reply) -> None:
        self.model_calls += 1
        self.used += reply.spent

    def before_step(self) -> None:
        if self.steps_left <= 0:
            raise OutOfBudget(f"the budget for steps ({self.budget.steps}) ran out")
        self.steps += 1

    def after_attempt(self, ok: bool) -> None:
        self.failures_in_a_row = 0 if ok else self.failures_in_a_row + 1

    def usage(self) -> RunUsage:
        seconds = round(time.monotonic() - self.started, 3)
        return RunUsage(
            self.steps,
            self.model_calls,
            self.used.input_tokens,
            self.used.output_tokens,
            self.used.cost,
            seconds,
            self.used.cache_read_tokens,
            self.used.cache_write_tokens,
        )

    def _exhausted(self) -> str | None:
        budget = self.budget
        if self.failures_in_a_row > budget.retries:
            return f"the budget for retries ({budget.retries}) ran out"
        if self.most_output_tokens and self.used.output_tokens >= self.most_output_tokens:
            return f"the budget for output tokens ({self.most_output_tokens:,}) ran out"
        if budget.tokens and self.used.tokens >= budget.tokens:
            return f"the budget for tokens ({budget.tokens:,}) ran out"
        if budget.cost is not None and self.used.cost is None:
            return f"the model's price is unknown, so the budget for cost (${budget.cost:g}) cannot be kept"
        if budget.cost is not None and self.used.cost is not None and self.used.cost >= budget.cost:
            return f"the budget for cost (${budget.cost:g}) ran out"
        return None
