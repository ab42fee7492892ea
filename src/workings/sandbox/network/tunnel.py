"""A connection made inside the sandbox, as a byte stream on the host."""

from typing import Any

import anyio
import anyio.abc

from workings.sandbox import wire
from workings.sandbox.channel import Channel


async def accept(channel: Channel) -> "TunnelStream | None":
    """The next connection, or None once the guest is gone."""
    outcome = await channel.wait_for({"type": "tunnel", "action": "accept"})
    return TunnelStream(channel, outcome[0].connection) if outcome else None


class TunnelStream(anyio.abc.ByteStream):
    def __init__(self, channel: Channel, connection: int) -> None:
        self._channel, self._connection = channel, connection
        self.unread = b""

    async def receive(self, max_bytes: int = 65536) -> bytes:
        self.unread = self.unread or (await self._request("read"))[1]
        if not self.unread:
            raise anyio.EndOfStream
        data, self.unread = self.unread[:max_bytes], self.unread[max_bytes:]
        return data

    async def send(self, item: bytes) -> None:
        if item and (await self._request("write", item))[0].errno:
            raise anyio.BrokenResourceError

    async def send_eof(self) -> None:
        raise NotImplementedError("HTTP and TLS close both directions together")

    async def aclose(self) -> None:
        self._channel.begin(self._message("close"))

    async def _request(self, action: str, payload: bytes = b"") -> tuple[wire.Done, bytes]:
        if outcome := await self._channel.wait_for(self._message(action), payload):
            return outcome
        raise anyio.BrokenResourceError

    def _message(self, action: str) -> dict[str, Any]:
        return {"type": "tunnel", "action": action, "connection": self._connection}
