"""What all routes share, and how one gets its caller's view of it."""

import asyncio
import contextlib
import dataclasses
import functools
import logging
import os
import time
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

from workings.agent.agent import in_daemon_thread
from workings.errors import ConfigError, WorkingsError
from workings.models import Model, resolve_model
from workings.models.text import without_paths
from workings.scratch import process_folder
from workings.server.config import Config
from workings.server.failures import Failure
from workings.server.keys import Keys, OwnLimits
from workings.server.siblings import FIRST, Siblings
from workings.sessions import Jobs, Pool
from workings.sessions.ledger import Ledger, Place
from workings.store import Store, open_store
from workings.watching.spending import Metered, Purse, of_a_key

log = logging.getLogger(__name__)

T = TypeVar("T")


class State:
    def __init__(self, config: Config, siblings: Siblings | None = None) -> None:
        self.config = config
        self.keys = Keys(config.settings, config.key)
        self.jobs = Jobs()
        self.siblings = siblings or Siblings()
        self.ledger = Ledger(process_folder("ledger") / "ledger.db" if len(self.siblings.all) > 1 else None)
        self.pool = Pool(
            self.jobs, config.sandbox, lambda owner: self.limits_of(owner).sandboxes, self.ledger
        )
        self.pool.ask_to_give_way = self._ask_to_give_way
        self.pool.new_id = lambda: self.siblings.own(lambda: os.urandom(8).hex())
        self.store_of = functools.lru_cache(maxsize=1024)(functools.partial(open_store, config.settings))
        self.address = config.public_url.rstrip("/")
        self._limits = functools.lru_cache(maxsize=1024)(self._read_limits)
        self._parts: dict[object, Any] = {}
        self._closers: list[Callable[[], Awaitable[None]]] = []
        self._models: dict[str | None, asyncio.Future[Model]] = {}

    def part(self, kind: Callable[["State"], T]) -> T:
        """The one `kind(state)` of this server, for an API's live objects. Its `close()` is awaited at the end."""
        if kind not in self._parts:
            made = self._parts.setdefault(kind, kind(self))  # two threads may get here
            self._closers += [made.close] if hasattr(made, "close") else []
        found: T = self._parts[kind]
        return found

    def limits_of(self, owner: str) -> OwnLimits:
        """A change takes effect within a second."""
        return self._limits(owner, int(time.monotonic()))

    def _read_limits(self, owner: str, _second: int) -> OwnLimits:
        usual = OwnLimits(self.config.requests_a_minute, self.config.sandboxes, self.config.storage_mb)
        return dataclasses.replace(usual, **self.keys.own_limits(owner))

    async def model(self, name: str | None, store: Store) -> Model:
        """The one of that name if the server offers it, and else its default. Raises if the key has no money left."""
        model = self.metered(await self._loaded(name), store)
        model.check()
        return model

    def metered(self, model: Model, store: Store, *more: Purse) -> Metered:
        cap, info = self.limits_of(store.owner).dollars_a_month, model.info
        if cap is not None and info.hosted and info.output_token_price is None:
            raise ConfigError(f"This key has a spending cap, and the price of {info.name} is not known.")
        return Metered(model, of_a_key(store, cap), *more)

    async def _loaded(self, name: str | None) -> Model:
        name = name if name in self.config.models else None
        if name not in self._models:
            wanted = name or self.config.model
            self._models[name] = in_daemon_thread(lambda: resolve_model(wanted, self.config.settings))
        try:
            return await asyncio.shield(self._models[name])
        except Exception as error:
            self._models.pop(name, None)
            if isinstance(error, WorkingsError):  # where the weights are kept is only the operator's business
                log.error("The model could not be loaded: %s", error)
                raise type(error)(without_paths(str(error))) from None
            raise

    def home_of_response(self, name: str | bytes) -> int:
        """Or of a container."""
        return FIRST if self.config.has_model_in_memory else self.siblings.home_of(name)

    def _ask_to_give_way(self, place: Place) -> None:
        if place.process == self.siblings.number:
            self.pool.give_way(place.number)
        else:
            self.jobs.spawn(self.siblings.post(place.process, b"%d" % place.number))

    async def drain(self) -> None:
        await self.jobs.drain(self.config.drain_seconds)
        for close in self._closers:
            with contextlib.suppress(Exception):
                await close()
        await self.pool.close()


async def _state(request: Request) -> State:
    state: State = request.app.state.shared
    return state


async def _store(request: Request) -> Store:
    if (owner := request.scope.get("workings.owner")) is None:
        raise Failure(401, "This needs an API key.", code="invalid_api_key")
    return (await _state(request)).store_of(owner)


Shared = Annotated[State, Depends(_state)]
CallersStore = Annotated[Store, Depends(_store)]
"""The store as the request's key sees it."""
