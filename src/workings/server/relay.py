"""Has another of the server's processes answer a request. Both directions stream."""

import asyncio
import contextlib
import marshal
import socket
import struct
from collections.abc import Awaitable, Callable
from typing import Any

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from workings.server.failures import Failure, response_for
from workings.server.siblings import Siblings

RELAYED, ADMITTED = "workings.relayed", "workings.admitted"
"""Marks in a scope: it has come to its home; it has been counted in the process that it came from."""
PASSED_ON = "workings.passed_on"
"""Another process answers it, and logs it."""
_PLAIN = ("type", "asgi", "http_version", "method", "scheme", "path", "raw_path", "query_string", "headers")
_LENGTH = struct.Struct(">I")
_DISCONNECT = {"type": "http.disconnect"}


async def relay(siblings: Siblings, number: int, scope: Scope, receive: Receive, send: Send) -> None:
    ours, theirs = socket.socketpair()
    with theirs, contextlib.suppress(ConnectionError):  # it has stopped, which the next read shows
        await siblings.post(number, b"request", theirs.fileno())
    reader, writer = await asyncio.open_unix_connection(sock=ours)

    async def pass_on_the_request() -> None:
        message = {name: scope[name] for name in (*_PLAIN, "client", "server", ADMITTED) if name in scope}
        while message != _DISCONNECT:
            await _write(writer, message)
            message = dict(await receive())
        await _write(writer, message)

    passing, has_answered = asyncio.create_task(pass_on_the_request()), False
    try:
        while message := await _read(reader):
            has_answered = True
            await send(message)
    finally:
        passing.cancel()
        writer.close()
    if not has_answered:
        await response_for(scope, Failure(503, "The server is shutting down."))(scope, receive, send)


async def answer(app: ASGIApp, fd: int) -> None:
    """The other end of `relay`."""
    reader, writer = await asyncio.open_unix_connection(sock=socket.socket(fileno=fd))
    arrived: asyncio.Queue[Message] = asyncio.Queue(1)

    async def take_in_the_request() -> None:
        while True:
            await arrived.put(await _read(reader) or _DISCONNECT)

    with contextlib.closing(writer):
        if not (scope := await _read(reader)):
            return
        taking = asyncio.create_task(take_in_the_request())
        try:
            await app({**scope, RELAYED: True}, arrived.get, lambda message: _write(writer, dict(message)))
        finally:
            taking.cancel()
        await _write(writer, {})
        # Closed first, this end would make the other drop the answer along with its unsent body.
        await asyncio.wait([taking])
        with contextlib.suppress(ConnectionError):
            while await reader.read(1 << 16):
                pass


class Relayed(Response):
    """From a route that has had to read the body to know where the request belongs."""

    def __init__(self, siblings: Siblings, number: int, body: bytes) -> None:
        super().__init__()
        self._siblings, self._number, self._request = siblings, number, body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope[PASSED_ON] = True
        again = _starting_with(self._request, receive)
        await relay(self._siblings, self._number, {**scope, ADMITTED: True}, again, send)


async def answers_of_others(siblings: Siblings, numbers: range, scope: Scope) -> list[bytes]:
    """To a request for what each of these holds a part of. Nothing, where this is such a request itself."""

    async def ask(number: int) -> bytes:
        messages: list[Message] = []

        async def keep(message: Message) -> None:
            messages.append(message)

        never = asyncio.get_running_loop().create_future
        await relay(siblings, number, {**scope, ADMITTED: True}, _starting_with(b"", never), keep)
        if (status := messages[0]["status"]) != 200:
            raise Failure(status, "One of the server's processes could not answer.")
        return b"".join(message.get("body", b"") for message in messages)

    others = [] if ADMITTED in scope else [number for number in numbers if number != siblings.number]
    return await asyncio.gather(*map(ask, others))


def _starting_with(body: bytes, then: Callable[[], Awaitable[Message]]) -> Receive:
    unsent = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        return unsent.pop() if unsent else await then()

    return receive


async def _write(writer: asyncio.StreamWriter, message: dict[str, Any]) -> None:
    if not writer.is_closing():
        data = marshal.dumps(message)
        writer.write(_LENGTH.pack(len(data)) + data)
        with contextlib.suppress(ConnectionError):
            await writer.drain()


async def _read(reader: asyncio.StreamReader) -> dict[str, Any]:
    """Empty at the end."""
    with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
        (length,) = _LENGTH.unpack(await reader.readexactly(_LENGTH.size))
        return dict(marshal.loads(await reader.readexactly(length)))
    return {}
