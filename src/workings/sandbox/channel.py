"""Concurrent requests to one guest, over its jail's byte stream."""

import asyncio
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from workings.errors import SandboxError
from workings.isolation.backend import Jail, WorkerLost
from workings.sandbox import wire

_START_TIMEOUT = 120
_ANSWER_TIMEOUT = 60

Listener = Callable[[wire.Output | wire.Display | wire.Call, bytes], None]


class GuestLost(SandboxError):
    """The guest died, stopped answering or broke the protocol. Its jail is gone."""


@dataclass(frozen=True)
class Request:
    id: int
    outcome: asyncio.Future[tuple[wire.Done, bytes] | None]
    """None if the guest was lost."""
    listener: Listener | None


class Channel:
    def __init__(self, jail: Jail) -> None:
        self.jail = jail
        self.workdir = ""
        self.has_tools: asyncio.Task[Any] | None = None
        """Opening the guest's socket for tool calls, once that has been asked for."""
        self.lost: str | None = None
        """Why the guest is gone, once it is."""
        self.lost_its_worker = False
        self._ids = itertools.count(1)
        self._requests: dict[int, Request] = {}
        self._greeted = asyncio.Event()
        self._reading = asyncio.create_task(self._read())

    async def open(self) -> None:
        try:
            async with asyncio.timeout(_START_TIMEOUT):
                await self._greeted.wait()
        except BaseException as error:
            await self.close("did not start in time")
            if not isinstance(error, TimeoutError):
                raise
        if self.lost:
            raise self.loss()

    async def close(self, reason: str = "was closed") -> None:
        self._lose(reason)
        await self.jail.kill()

    def loss(self) -> GuestLost:
        return GuestLost(f"The sandbox {self.lost}.")

    def begin(
        self, message: dict[str, Any], payload: bytes = b"", listener: Listener | None = None
    ) -> Request:
        request = Request(next(self._ids), asyncio.get_running_loop().create_future(), listener)
        if self.lost:
            request.outcome.set_result(None)
        else:
            self._requests[request.id] = request
            self.tell({**message, "id": request.id}, payload)
        return request

    def tell(self, message: dict[str, Any], payload: bytes = b"") -> None:
        self.jail.send(wire.encode(message, payload))

    async def ask(self, message: dict[str, Any], payload: bytes = b"") -> tuple[wire.Done, bytes]:
        """A request that the guest answers at once."""
        request = self.begin(message, payload)
        if not await finished(request, _ANSWER_TIMEOUT):
            await self.close("stopped answering")
        if (outcome := request.outcome.result()) is None:
            raise self.loss()
        return outcome

    async def wait_for(self, message: dict[str, Any], payload: bytes = b"") -> tuple[wire.Done, bytes] | None:
        """A request that may take any time. None if the guest is lost first."""
        return await asyncio.shield(self.begin(message, payload).outcome)

    async def _read(self) -> None:
        parser = wire.Parser()
        reason = "died"
        try:
            while data := await self.jail.receive():
                for message, payload in parser.feed(data):
                    self._deliver(message, payload)
        except wire.ProtocolError as error:
            reason = f"was stopped for sending {error}"
        except WorkerLost as error:
            reason, self.lost_its_worker = f"ended, because {error}", True
        finally:
            await self.close(reason)

    def _deliver(self, message: wire.Message, payload: bytes) -> None:
        if isinstance(message, wire.Ready):
            if self._greeted.is_set() or message.version != wire.VERSION:
                raise wire.ProtocolError(f"an unexpected greeting (version {message.version})")
            self.workdir = message.workdir
            self._greeted.set()
        elif (request := self._requests.get(message.id)) is None:
            raise wire.ProtocolError("an answer to no request")
        elif isinstance(message, wire.Done):
            self._requests.pop(message.id).outcome.set_result((message, payload))
        elif request.listener:
            request.listener(message, payload)

    def _lose(self, reason: str) -> None:
        self.lost = self.lost or reason
        self._greeted.set()
        while self._requests:
            self._requests.popitem()[1].outcome.set_result(None)


async def finished(request: Request, seconds: float) -> bool:
    """Waits for a request without cancelling it."""
    if not request.outcome.done():
        await asyncio.wait([request.outcome], timeout=seconds)
    return request.outcome.done()
