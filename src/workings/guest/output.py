"""Drains a child's stdout or stderr: the head is sent as it comes, the tail at the end, the rest is counted."""

import os
from collections.abc import Callable

from .frames import Message
from .poller import Poller

Send = Callable[[Message, bytes], None]
_READ_SIZE = 1 << 16
_LARGEST_PIPE = 1 << 20


class OutputPipe:
    def __init__(self, poller: Poller, send: Send, stream: str, limit: int) -> None:
        self._poller, self._send, self._stream = poller, send, stream
        self._tail_size = limit // 2
        self._head_size = limit - self._tail_size
        self._fd, self.child_end = os.pipe()
        os.set_blocking(self._fd, False)
        poller.watch(self._fd, self._read)
        self._request: int | None = None
        self._seen = 0
        self._tail = bytearray()

    def begin(self, request: int, *, drain: bool) -> None:
        """With `drain`, what is already in the pipe belongs to no request."""
        if drain:
            self._drain()
        self._request, self._seen = request, 0

    def finish(self) -> None:
        """What background processes write from now on is read and thrown away."""
        self._drain()
        if self._tail:
            del self._tail[: max(0, len(self._tail) - self._tail_size)]
            dropped = self._seen - self._head_size - len(self._tail)
            self._emit(bytes(self._tail[:_LARGEST_PIPE]), dropped)
            for start in range(_LARGEST_PIPE, len(self._tail), _LARGEST_PIPE):
                self._emit(bytes(self._tail[start : start + _LARGEST_PIPE]))
            self._tail.clear()
        self._request = None

    def _drain(self) -> None:
        # Bounded, because a background writer may never stop.
        for _ in range(_LARGEST_PIPE // _READ_SIZE):
            if self._read() < _READ_SIZE:
                return

    def _read(self) -> int:
        if self._fd < 0:
            return 0
        try:
            data = os.read(self._fd, _READ_SIZE)
        except BlockingIOError:
            return 0
        if not data:
            self._poller.forget(self._fd)
            os.close(self._fd)
            self._fd = -1
        elif self._request is not None:
            self._keep(data)
        return len(data)

    def _keep(self, data: bytes) -> None:
        room = max(0, self._head_size - self._seen)
        self._seen += len(data)
        if room:
            self._emit(data[:room])
        self._tail += data[room:]
        if len(self._tail) > 2 * self._tail_size + 1:
            del self._tail[: -self._tail_size - 1]

    def _emit(self, data: bytes, dropped: int = 0) -> None:
        self._send({"type": "output", "id": self._request, "stream": self._stream, "dropped": dropped}, data)
