"""The sandbox's end of the proxy: a loopback port whose connections the host reads and writes, one request at a time.

The host asks for each connection and each chunk, so nothing piles up on either side.
"""

import contextlib
import itertools
import os
import socket
from dataclasses import dataclass, field

from .frames import Message
from .output import Send
from .poller import Poller

_ADDRESS = ("127.0.0.1", 3128)
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
_TRUST_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
)


@dataclass
class _Connection:
    client: socket.socket
    reading: int | None = None
    writing: int | None = None
    unsent: bytearray = field(default_factory=bytearray)


class Tunnel:
    def __init__(self, poller: Poller, send: Send, certificate: bytes, *, loopback_too: bool) -> None:
        self._poller, self._send = poller, send
        self._listener = socket.socket()
        self._listener.bind(_ADDRESS)
        self._listener.listen(128)
        self._listener.setblocking(False)
        self._connections: dict[int, _Connection] = {}
        self._numbers = itertools.count(1)
        trusted = os.path.join(os.environ["TMPDIR"], ".workings-proxy.pem")
        with open(trusted, "wb") as file:
            file.write(certificate)
        self.environment = dict.fromkeys(_PROXY_VARIABLES, "http://{}:{}".format(*_ADDRESS))
        self.environment |= dict.fromkeys(_TRUST_VARIABLES, trusted)
        if not loopback_too:  # then loopback means the sandbox's own servers
            self.environment |= dict.fromkeys(("no_proxy", "NO_PROXY"), "localhost,127.0.0.1,::1")

    def handle(self, message: Message, payload: bytes) -> None:
        if message["action"] == "accept":
            self._poller.watch(self._listener.fileno(), lambda: self._accept(message["id"]))
            return
        connection = self._connections[message["connection"]]
        if message["action"] == "close":
            del self._connections[message["connection"]]
            self._poller.forget(connection.client.fileno())
            connection.client.close()
            for request in (connection.reading, connection.writing, message["id"]):
                self._done(request)
            return
        if message["action"] == "read":
            connection.reading = message["id"]
        else:
            connection.writing, connection.unsent = message["id"], bytearray(payload)
        self._move(connection)

    def _accept(self, request: int) -> None:
        with contextlib.suppress(BlockingIOError, ConnectionAbortedError):
            client, _ = self._listener.accept()
            client.setblocking(False)
            self._poller.forget(self._listener.fileno())
            self._connections[number := next(self._numbers)] = _Connection(client)
            self._done(request, {"connection": number})

    def _move(self, connection: _Connection) -> None:
        if connection.reading is not None and (data := _receive(connection.client)) is not None:
            self._done(connection.reading, payload=data)
            connection.reading = None
        if connection.writing is not None:
            outcome = _send_some(connection)
            if outcome is not None:
                self._done(connection.writing, outcome)
                connection.writing = None
        wanted = {"readable": connection.reading is not None, "writable": connection.writing is not None}
        self._poller.forget(connection.client.fileno())
        if any(wanted.values()):
            self._poller.watch(connection.client.fileno(), lambda: self._move(connection), **wanted)

    def _done(self, request: int | None, details: Message | None = None, payload: bytes = b"") -> None:
        if request is not None:
            self._send({"type": "done", "id": request, **(details or {})}, payload)


def _receive(client: socket.socket) -> bytes | None:
    try:
        return client.recv(1 << 16)
    except BlockingIOError:
        return None
    except OSError:
        return b""


def _send_some(connection: _Connection) -> Message | None:
    """The answer for the host, once there is one."""
    try:
        del connection.unsent[: connection.client.send(connection.unsent)]
    except BlockingIOError:
        return None
    except OSError:
        return {"errno": "EPIPE"}
    return None if connection.unsent else {}
