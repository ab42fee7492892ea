"""The supervisor's socket for tool calls. It passes frames between the sandbox's processes and the host."""

import contextlib
import itertools
import os
import shlex
import socket
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

from .. import frames
from ..frames import Message
from ..output import Send
from ..poller import Poller

SOCKET_VARIABLE = "WORKINGS_TOOLS"
REQUEST_VARIABLE = "WORKINGS_REQUEST"

_TOO_LATE = (
    b'{"error": "denied", "message": "Tools can be called only while the cell that started this runs."}'
)


@dataclass
class _Client:
    socket: socket.socket
    decoder: frames.Decoder = field(default_factory=frames.Decoder)
    unsent: bytearray = field(default_factory=bytearray)


class Relay:
    def __init__(self, poller: Poller, send: Send, is_running: Callable[[object], bool]) -> None:
        self._poller, self._send, self._is_running = poller, send, is_running
        self._clients: dict[int, _Client] = {}
        self._numbers = itertools.count(1)
        folder = os.path.join(os.environ["TMPDIR"], ".tools")
        os.makedirs(folder, exist_ok=True)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(path := os.path.join(folder, "socket"))
        self._listener.listen(128)
        self._listener.setblocking(False)
        poller.watch(self._listener.fileno(), self._accept)
        guest = os.path.dirname(os.path.dirname(__file__))
        with open(command := os.path.join(folder, "tools"), "w") as script:
            script.write(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", "-S", guest])} tools "$@"\n')
        os.chmod(command, 0o755)
        self.environment = {SOCKET_VARIABLE: path, "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}

    def reply(self, message: Message, payload: bytes) -> None:
        if client := self._clients.get(message["connection"]):
            client.unsent += frames.encode({"number": message["number"]}, payload)
            self._flush(message["connection"], client)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            client = _Client(self._listener.accept()[0])
            client.socket.setblocking(False)
            self._clients[connection := next(self._numbers)] = client
            self._flush(connection, client)

    def _flush(self, connection: int, client: _Client) -> None:
        if client.unsent:
            with contextlib.suppress(OSError):
                del client.unsent[: client.socket.send(client.unsent)]
        self._poller.watch(
            client.socket.fileno(), lambda: self._exchange(connection), writable=bool(client.unsent)
        )

    def _exchange(self, connection: int) -> None:
        client = self._clients[connection]
        if client.unsent:
            self._flush(connection, client)
        try:
            if not (data := client.socket.recv(1 << 16)):
                raise ValueError("it hung up")
            requests = list(client.decoder.feed(data))
            if not all(
                type(head.get("number")) is int and 0 <= head["number"] < 1 << 62 for head, _ in requests
            ):
                raise ValueError("no number")
        except BlockingIOError:
            return
        except (OSError, ValueError):
            self._poller.forget(client.socket.fileno())
            self._clients.pop(connection).socket.close()
            return
        for head, payload in requests:
            address = {"connection": connection, "number": head["number"]}
            if type(head.get("request")) is int and self._is_running(head["request"]):
                self._send({"type": "call", "id": head["request"], **address}, payload)
            else:
                self.reply(address, _TOO_LATE)
