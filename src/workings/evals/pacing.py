"""Keeps all trials together under a rate of requests and a cap on cost."""

import asyncio
import time

from workings.agent.budget import extend_deadline
from workings.errors import ModelError
from workings.models import Model, OnDelta, Reply, Request

NO_PRICE = "what the agent costs is unknown, so the cap on cost cannot be kept. Leave the cap out"


class Pace:
    def __init__(self, per_minute: float | None, cost_cap: float | None) -> None:
        self.spent = 0.0
        self._gap = 60 / per_minute if per_minute else 0.0
        self._cap = cost_cap
        self._next = 0.0
        self._unpriced = False

    @property
    def exhausted(self) -> str | None:
        """Why no more may be spent."""
        if self._cap is None:
            return None
        if self._unpriced:
            return NO_PRICE
        if self.spent < self._cap:
            return None
        return f"the cap on cost (${self._cap:g}) is reached. Raise it, or leave it out"

    async def wait(self) -> float:
        """Waits for the next request's turn, and gives how long. The budget for time stands still meanwhile."""
        if seconds := self.take_turn():
            extend_deadline(seconds)
            await asyncio.sleep(seconds)
        return seconds

    def take_turn(self) -> float:
        """Books the next request's turn, and gives how far off it is."""
        now = time.monotonic()
        turn = max(now, self._next)
        self._next = turn + self._gap
        return turn - now

    def charge(self, cost: float | None) -> None:
        self.spent += cost or 0
        self._unpriced |= cost is None


class PacedModel:
    """One trial's view of a model. It also tells a provider's failure from the agent's."""

    def __init__(self, model: Model, pace: Pace) -> None:
        self.info = model.info
        self.failure: str | None = None
        self.waited = 0.0
        self._model, self._pace = model, pace

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> Reply:
        self.waited += await self._pace.wait()
        try:
            if reason := self._pace.exhausted:
                raise ModelError(f"Stopped: {reason}.")
            reply = await self._model.complete(request, on_delta)
        except ModelError as error:
            self.failure = str(error)
            raise
        self.failure = reply.error or None  # it stands only if no later try works
        self._pace.charge(reply.cost)
        return reply
