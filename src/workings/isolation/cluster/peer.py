"""One end of a conversation between a program and its actor on a worker. Messages keep their order."""

import asyncio
import itertools
import logging
from typing import Any

from workings.errors import SandboxError, WorkingsError

log = logging.getLogger(__name__)

Message = tuple[str, int, str, Any]
"""Its kind, the number of the question, a method's name, and the arguments or the answer."""

CHUNK_BYTES = 4 << 20
"""Of a file, in one message."""
_MESSAGES_A_BATCH = 64


class Peer:
    """What the other end tells or asks is a call to a method of `handler`."""

    def __init__(self, handler: object = None) -> None:
        self.handler = handler
        self.failure: Exception | None = None
        self._outbox: list[Message] = []
        self._has_mail = asyncio.Event()
        self._numbers = itertools.count(1)
        self._asked: dict[int, asyncio.Future[Any]] = {}
        self._answering: dict[int, asyncio.Task[None]] = {}

    def tell(self, method: str, *arguments: object) -> None:
        """Calls a plain method, and does not wait."""
        self._send(("tell", 0, method, arguments))

    async def ask(self, method: str, *arguments: object) -> Any:
        """Awaits an async method. Cancelling this cancels that."""
        if self.failure:
            raise self.failure
        number = next(self._numbers)
        answer = self._asked[number] = asyncio.get_running_loop().create_future()
        self._send(("ask", number, method, arguments))
        try:
            return await answer
        finally:
            if self._asked.pop(number, None):
                self._send(("cancel", number, method, None))

    async def outgoing(self) -> list[Message]:
        await self._has_mail.wait()
        batch, self._outbox = self._outbox[:_MESSAGES_A_BATCH], self._outbox[_MESSAGES_A_BATCH:]
        if not self._outbox:
            self._has_mail.clear()
        return batch

    def deliver(self, batch: list[Message]) -> None:
        for kind, number, method, content in batch:
            if kind == "tell":
                try:
                    getattr(self.handler, method)(*content)
                except Exception:  # one sandbox's trouble must not end the others on its worker
                    log.exception("Could not handle the message %s", method)
            elif kind == "ask":
                self._answering[number] = asyncio.create_task(self._answer(number, method, content))
            elif kind == "cancel":
                if task := self._answering.pop(number, None):
                    task.cancel()
            elif (answer := self._asked.pop(number, None)) and not answer.done():
                (answer.set_result if kind == "result" else answer.set_exception)(content)

    async def fail(self, failure: Exception) -> None:
        """Ends the conversation: open and later questions raise this, and answers are called off."""
        self.failure = failure
        self._outbox.clear()
        while self._asked:
            if not (answer := self._asked.popitem()[1]).done():
                answer.set_exception(failure)
        for task in (answering := list(self._answering.values())):
            task.cancel()
        await asyncio.gather(*answering, return_exceptions=True)

    async def _answer(self, number: int, method: str, arguments: tuple[object, ...]) -> None:
        try:
            self._send(("result", number, method, await getattr(self.handler, method)(*arguments)))
        except Exception as error:
            self._send(("error", number, method, _portable(error)))
        finally:
            self._answering.pop(number, None)

    def _send(self, message: Message) -> None:
        if not self.failure:
            self._outbox.append(message)
            self._has_mail.set()


def _portable(error: Exception) -> Exception:
    """As a kind that the other end is sure to know."""
    if isinstance(error, WorkingsError):
        kind = next(each for each in type(error).__mro__ if each.__module__ == WorkingsError.__module__)
        return error if kind is type(error) else kind(str(error))
    return SandboxError(f"{type(error).__name__}: {error}")
