"""The guest's end of the wire format: two 4-byte lengths, a JSON object, then raw bytes."""

import json
import struct
from collections.abc import Iterator
from typing import Any

VERSION = 1
MAX_HEADER = 16 << 20
MAX_PAYLOAD = 32 << 20
_LENGTHS = struct.Struct(">II")

Message = dict[str, Any]


def encode(message: Message, payload: bytes = b"") -> bytes:
    header = json.dumps(message).encode()
    return _LENGTHS.pack(len(header), len(payload)) + header + payload


class Decoder:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[tuple[Message, bytes]]:
        """The frames that `data` completes. Raises ValueError on anything that is not a frame."""
        self._buffer += data
        while len(self._buffer) >= _LENGTHS.size:
            header_size, payload_size = _LENGTHS.unpack_from(self._buffer)
            if header_size > MAX_HEADER or payload_size > MAX_PAYLOAD:
                raise ValueError("oversized frame")
            header_end = _LENGTHS.size + header_size
            end = header_end + payload_size
            if len(self._buffer) < end:
                return
            try:
                message = json.loads(self._buffer[_LENGTHS.size : header_end])
            except RecursionError:
                raise ValueError("nested too deeply") from None
            if not isinstance(message, dict):
                raise ValueError("not an object")
            payload = bytes(self._buffer[header_end:end])
            del self._buffer[:end]
            yield message, payload
