"""What an owner has spent on the server's models. Deleting traces does not give it back."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime

from workings.errors import ModelError
from workings.models import Model, Reply, Request
from workings.models.protocol import ModelInfo, OnDelta
from workings.store import Store

_KIND = "spending"


class CapReached(ModelError):
    """No more may be spent for now."""


@dataclass(frozen=True)
class Purse:
    store: Store
    period: str
    """A format for the date in UTC. Each text that it gives has a sum of its own."""
    cap: float | None
    described: str

    @property
    def sums(self) -> dict[str, float]:
        return self.store.resources.find(_KIND, datetime.now(UTC).strftime(self.period)) or {}

    def add(self, **amounts: float) -> dict[str, float]:
        return self.store.resources.add_up(_KIND, datetime.now(UTC).strftime(self.period), amounts)

    def check(self) -> None:
        if self.cap is not None and (spent := self.sums.get("dollars", 0)) >= self.cap:
            raise CapReached(f"${spent:,.2f} has been spent, and {self.described} is ${self.cap:,.2f}.")


def of_a_key(store: Store, cap: float | None) -> Purse:
    return Purse(store, "%Y-%m", cap, "this key's cap for a month")


def of_a_judge(store: Store, cap: float | None) -> Purse:
    return Purse(store, "judge %Y-%m-%d", cap, "the judge's cap for a day")


class Metered:
    """A model that is asked only while there is money left. The calls that are under way may pass a cap."""

    def __init__(self, model: Model, *purses: Purse) -> None:
        self._model, self._purses = model, purses

    @property
    def info(self) -> ModelInfo:
        return self._model.info

    def check(self) -> None:
        for purse in self._purses:
            purse.check()

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> Reply:
        self.check()
        reply = await self._model.complete(request, on_delta)
        for purse in self._purses if reply.cost else ():
            await asyncio.to_thread(purse.add, dollars=reply.cost or 0)
        return reply
