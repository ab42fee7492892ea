"""The host's end of the wire format. All that comes from a guest is hostile until checked here.

A frame is two big-endian 4-byte lengths, a JSON object of the first length, and raw bytes of the second.
"""

import json
import struct
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

VERSION = 1
MAX_HEADER = 16 << 20
MAX_PAYLOAD = 32 << 20
_LENGTHS = struct.Struct(">II")

Count = Annotated[int, Field(ge=0, lt=1 << 63)]
Name = Annotated[str, Field(max_length=4096)]


class ProtocolError(Exception):
    """The guest sent something that no honest guest sends."""


class _Checked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Ready(_Checked):
    type: Literal["ready"]
    id: Count
    version: int
    workdir: Name


class Output(_Checked):
    type: Literal["output"]
    id: Count
    stream: Literal["stdout", "stderr"]
    dropped: Count = 0


class Display(_Checked):
    type: Literal["display"]
    id: Count
    kind: str = ""
    ending: str = ""
    saved_as: str | None = None


class Call(_Checked):
    type: Literal["call"]
    id: Count
    connection: Count
    number: Count


class Changes(_Checked):
    changed: list[tuple[Name, Count, bool]] = []
    """Name, size, and whether it may be executed."""
    linked: list[tuple[Name, Name]] = []
    """New names of files that are lent, each with its hash."""
    removed: list[Name] = []
    more: bool = False

    def __bool__(self) -> bool:
        return bool(self.changed or self.linked or self.removed or self.more)


class Result(_Checked):
    value: str | None = None
    error: str | None = None
    message: str = ""
    traceback: str = ""
    lineage: str = ""


class Done(_Checked):
    type: Literal["done"] = "done"
    id: Count
    result: Result | None = None
    exit_code: Annotated[int, Field(ge=-128, le=255)] | None = None
    files: Changes | None = None
    kernels_lost: Count = 0
    connection: Count = 0
    errno: Name | None = None
    reason: Name | None = None


Message = Ready | Output | Display | Call | Done
_MESSAGE: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="type")])


def encode(message: dict[str, Any], payload: bytes = b"") -> bytes:
    header = json.dumps(message).encode()
    return _LENGTHS.pack(len(header), len(payload)) + header + payload


class Parser:
    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, data: bytes) -> Iterator[tuple[Message, bytes]]:
        """The messages that `data` completes, each with its payload."""
        self._pending += data
        while (sizes := self._whole_frame()) is not None:
            frame = bytes(memoryview(self._pending)[_LENGTHS.size : _LENGTHS.size + sum(sizes)])
            del self._pending[: _LENGTHS.size + len(frame)]
            try:
                message = _MESSAGE.validate_json(frame[: sizes[0]])
            except ValueError:
                raise ProtocolError("a malformed message") from None
            yield message, frame[sizes[0] :]

    def _whole_frame(self) -> tuple[int, int] | None:
        if len(self._pending) < _LENGTHS.size:
            return None
        header, payload = _LENGTHS.unpack_from(self._pending)
        if header > MAX_HEADER or payload > MAX_PAYLOAD:
            raise ProtocolError("an oversized message")
        return (header, payload) if len(self._pending) >= _LENGTHS.size + header + payload else None
