"""One life of an MCP server. A task of its own enters and leaves the SDK's context managers."""

import asyncio
import logging
import os
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TextIO

import anyio
import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from workings.tools.web import GATEWAY_GAVE_UP, new_client, reason
from workings.trace.redaction import current_redactor

_STDERR_KEPT = 16_384
_STDERR_SHOWN = 2000
_LARGEST_EVENT = 128 * 2**20
_MOST_PAGES = 1000

# With no handler, Python prints a traceback for each stray line that a server writes.
logging.getLogger("mcp").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Endpoint:
    url: str
    headers: dict[str, str] = field(repr=False)


class StartFailed(Exception):
    pass


class Connection:
    client: Client

    def __init__(self, target: StdioServerParameters | Endpoint, start_seconds: float) -> None:
        self.tools: list[types.Tool] = []
        self.ended = False
        self._target = target
        self._stderr = b""
        self._drain: threading.Thread | None = None
        self._status: int | None = None
        self._failure: str | None = None
        self._settled = asyncio.Event()
        self._stopping = asyncio.Event()
        self._starting: anyio.CancelScope | None = None
        self._task = asyncio.create_task(self._live(start_seconds))

    async def started(self) -> None:
        await self._settled.wait()
        if self._failure is not None:
            raise StartFailed(self._failure)

    def end(self) -> None:
        self.ended = True
        self._stopping.set()
        if self._starting and not self._settled.is_set():
            self._starting.cancel()

    async def close(self) -> None:
        self.end()
        await asyncio.shield(self._task)

    async def last_words(self) -> str:
        if self._drain:
            await asyncio.to_thread(self._drain.join, 0.2)
        # Redacted before it is cut, as half of a secret would not be recognised.
        text = current_redactor().redact(self._stderr.decode(errors="replace")).strip()[-_STDERR_SHOWN:]
        text = "".join(c for c in text if c.isprintable() or c in "\n\t")
        return f"\nThe end of its stderr:\n{text}" if text else ""

    async def _live(self, start_seconds: float) -> None:
        cause = f"it gave no answer in {start_seconds:g} seconds"
        try:
            with anyio.move_on_after(start_seconds) as self._starting:
                if self._stopping.is_set():
                    self._starting.cancel()
                try:
                    await self._serve(legacy_sse=False)
                except Exception:
                    # This is how the protocol says to recognise a server from before streamable HTTP.
                    if self._settled.is_set() or self._status not in (400, 404, 405):
                        raise
                    await self._serve(legacy_sse=True)
        except Exception as error:
            cause = f"it answered HTTP {self._status}" if self._status else reason(error)
        finally:
            self.ended = True
            if not self._settled.is_set():
                self._failure = f"{cause.rstrip('.')}.{await self.last_words()}"
                self._settled.set()

    async def _serve(self, *, legacy_sse: bool) -> None:
        transport = self._transport(legacy_sse)
        mode = "legacy" if legacy_sse else "auto"
        # A write that has happened must not be reported as failed because its result strays from a schema.
        async with Client(transport, mode=mode, validate_tool_results=False, cache=None) as self.client:
            self.tools = await self._list_tools()
            assert self._starting
            self._starting.deadline = float("inf")
            self._settled.set()
            await self._stopping.wait()
            self._starting.deadline = anyio.current_time() + 10

    async def _list_tools(self) -> list[types.Tool]:
        tools: dict[str, types.Tool] = {}
        cursor = None
        for _ in range(_MOST_PAGES):
            page = await self.client.list_tools(cursor=cursor)
            tools |= {tool.name: tool for tool in page.tools}
            if not (cursor := page.next_cursor):
                return list(tools.values())
        raise StartFailed(f"its list of tools has over {_MOST_PAGES} pages")

    @asynccontextmanager
    async def _transport(self, legacy_sse: bool) -> AsyncIterator[Any]:
        target = self._target
        async with AsyncExitStack() as stack:
            if isinstance(target, StdioServerParameters):
                with self._stderr_pipe() as pipe:
                    incoming, outgoing = await stack.enter_async_context(stdio_client(target, pipe))
            else:
                incoming, outgoing = await stack.enter_async_context(self._over_http(target, legacy_sse))
            sender, receiver = anyio.create_memory_object_stream[Any](64)
            stack.enter_context(receiver)
            group = await stack.enter_async_context(anyio.create_task_group())
            stack.callback(group.cancel_scope.cancel)
            group.start_soon(self._relay, incoming, sender)
            yield receiver, outgoing

    async def _relay(self, incoming: Any, sender: Any) -> None:
        """Notices a server that dies while idle, so that the next call is not sent into the void."""
        with sender, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            try:
                async for message in incoming:
                    await sender.send(message)
            finally:
                self.ended = True

    @asynccontextmanager
    async def _over_http(self, target: Endpoint, legacy_sse: bool) -> AsyncIterator[Any]:
        http = new_client(target.url, target.headers)
        if legacy_sse:
            async with sse_client(
                target.url,
                httpx_client_factory=lambda headers=None, timeout=None, auth=None: http,
                max_sse_event_size=_LARGEST_EVENT,
            ) as streams:
                yield streams
            return
        http.event_hooks["response"].append(self._note_status)
        async with (
            http,
            streamable_http_client(
                target.url,
                http_client=http,
                max_sse_event_size=_LARGEST_EVENT,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    async def _note_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._status = response.status_code if response.is_error else None
            if response.status_code in GATEWAY_GAVE_UP:
                # The SDK would report it like an error from the server itself.
                raise httpx2.ReadError(f"a gateway answered HTTP {response.status_code}")

    @contextmanager
    def _stderr_pipe(self) -> Iterator[TextIO]:
        reader, writer = os.pipe()
        self._drain = threading.Thread(target=self._keep_tail, args=(reader,), daemon=True)
        self._drain.start()
        with open(writer, "w") as pipe:
            yield pipe

    def _keep_tail(self, reader: int) -> None:
        with open(reader, "rb", buffering=0) as pipe:
            while chunk := pipe.read(65_536):
                self._stderr = (self._stderr + chunk)[-_STDERR_KEPT:]
