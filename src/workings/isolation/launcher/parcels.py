"""What passes between the host and a warden: a kind, a 4-byte length, and that many bytes."""

import struct
from collections.abc import Iterator

STREAM, BUSY, STARTED, REPORT = b"s", b"b", b"+", b"r"
"""Bytes to or from the guest; whether code is running; the warden's greeting; usage and breaches."""
MAX_SIZE = 1 << 18
_HEAD = struct.Struct(">cI")


def pack(kind: bytes, data: bytes) -> bytes:
    parts = (data[start : start + MAX_SIZE] for start in range(0, len(data), MAX_SIZE))
    return b"".join(_HEAD.pack(kind, len(part)) + part for part in parts)


class Unpacker:
    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, data: bytes) -> Iterator[tuple[bytes, bytes]]:
        """The parcels that `data` completes. Raises ValueError for one of a size that `pack` never makes."""
        self._pending += data
        while len(self._pending) >= _HEAD.size:
            kind, size = _HEAD.unpack_from(self._pending)
            if not 0 < size <= MAX_SIZE:
                raise ValueError("a parcel of an impossible size")
            if len(self._pending) < (end := _HEAD.size + size):
                return
            content = bytes(self._pending[_HEAD.size : end])
            del self._pending[:end]
            yield kind, content
