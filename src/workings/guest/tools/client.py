"""`tools`, as a cell sees it."""

import asyncio
import builtins
import collections.abc
import functools
import itertools
import json
import os
import sys
import weakref
from collections.abc import Callable, Generator
from typing import Any, NoReturn

from .. import frames
from .data import as_json_data, from_json_data
from .exchange import ToolError, ask_and_wait, connect, framed, value_in

_WINDOW = 512
"""Calls that one connection has at the host. The rest wait here."""


class _Line:
    """One event loop's connection."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.pid = os.getpid()
        self._socket = connect()
        self._decoder = frames.Decoder()
        self._numbers = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[bytes]] = {}
        self._room = asyncio.Semaphore(_WINDOW)
        loop.add_reader(self._socket, self._receive)

    async def ask(self, request: bytes) -> bytes:
        async with self._room:
            number = next(self._numbers)
            reply: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
            self._waiting[number] = reply
            try:
                self._socket.sendall(framed(number, request))  # the supervisor always reads
                return await reply
            finally:
                del self._waiting[number]

    def _receive(self) -> None:
        if not (data := self._socket.recv(1 << 16)):
            asyncio.get_running_loop().remove_reader(self._socket)
        for head, payload in self._decoder.feed(data):
            if (reply := self._waiting.get(head["number"])) and not reply.done():
                reply.set_result(payload)


_lines: "weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Line]" = weakref.WeakKeyDictionary()


async def _ask(request: bytes) -> Any:
    loop = asyncio.get_running_loop()
    if loop not in _lines or _lines[loop].pid != os.getpid():
        for closed in [each for each in _lines if each.is_closed()]:
            del _lines[closed]
        _lines[loop] = _Line(loop)
    return value_in(await _lines[loop].ask(request), from_json_data)


class Call(collections.abc.Coroutine[Any, Any, Any]):
    """A coroutine that says what is wrong when it is used without `await`."""

    def __init__(self, name: str, request: bytes) -> None:
        self._name, self._request = name, request

    @functools.cached_property
    def _work(self) -> Any:
        return _ask(self._request)

    def send(self, value: Any) -> Any:
        return self._work.send(value)

    def throw(self, *error: Any) -> Any:
        return self._work.throw(*error)

    def close(self) -> None:
        self._work.close()

    def __await__(self) -> Generator[Any, None, Any]:
        return self._work.__await__()  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<{self._name}(...) was not called: put `await` before it>"

    def _forgotten(self, *_: object) -> NoReturn:
        raise TypeError(f"Put `await` before {self._name}(...).")

    __getitem__ = __len__ = get = items = _forgotten

    def __bool__(self) -> bool:
        return True


def _caller(action: str, name: str, title: str) -> Callable[..., Call]:
    def call(*positional: Any, **arguments: Any) -> Call:
        frame: Any = sys._getframe(1)
        while frame and not frame.f_code.co_filename.startswith("<cell "):
            frame = frame.f_back
        request = {"action": action, "name": name, "arguments": arguments, "positional": positional}
        line = frame.f_lineno if frame else None
        return Call(title, json.dumps(request | {"line": line}, default=as_json_data).encode())

    return call


class Tools:
    def __getattr__(self, name: str) -> Callable[..., Call]:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, name: str) -> Callable[..., Call]:
        if not isinstance(name, str):
            raise TypeError("`tools` is no list. Find tools with `await search_tools(words)`.")
        return _caller("call", name, f"tools.{name}")

    def __repr__(self) -> str:
        return "<tools: `await search_tools(words)` finds them, `await tools.name(...)` calls one>"


def query_database(name: str, query: str) -> Any:
    arguments = {"database": name, "query": query}
    return ask_and_wait(from_json_data, action="call", name="query_user_database", arguments=arguments)


def install() -> None:
    vars(builtins).update(
        tools=Tools(),
        search_tools=_caller("search", "", "search_tools"),
        describe_tools=_caller("describe", "", "describe_tools"),
        ToolError=ToolError,
        __query_database__=query_database,
        asyncio=asyncio,
    )
