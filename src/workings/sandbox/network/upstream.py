"""The proxy's own requests: to a checked address, with the service's credential, which never comes back."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass

import httpcore2

from workings.sandbox.network.policy import Destination, Policy, Refused, Rule

Headers = list[tuple[bytes, bytes]]

_ONE_HOP = {
    b"connection",
    b"keep-alive",
    b"proxy-authorization",
    b"proxy-connection",
    b"te",
    b"upgrade",
    b"expect",
}
# With these, a service that echoes a credential could return it compressed or in pieces.
_HIDE_ECHOES = {b"accept-encoding", b"range", b"if-range"}
_TIMEOUTS = {"connect": 30.0, "read": 300.0, "write": 300.0, "pool": 300.0}
_POOLS_KEPT = 64

FAILURES = (httpcore2.NetworkError, httpcore2.TimeoutException, httpcore2.ProtocolError, OSError)


@dataclass(frozen=True)
class Response:
    status: int
    headers: Headers
    body: AsyncIterator[bytes]


class Upstream:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._trust = ssl.create_default_context()
        # One a name: two names at one address must not share a connection that was verified for the other.
        self._pools: dict[str, httpcore2.AsyncConnectionPool] = {}

    @contextlib.asynccontextmanager
    async def send(
        self, to: Destination, method: bytes, target: bytes, headers: Headers, body: AsyncIterator[bytes]
    ) -> AsyncIterator[Response]:
        rule = self._policy.rule_for(to)
        if method.upper() in (b"TRACE", b"TRACK", b"CONNECT"):
            raise Refused(f"the method {method.decode()} is not passed on")
        outgoing = _outgoing_headers(headers, to, rule)
        extensions = {"sni_hostname": to.host, "timeout": _TIMEOUTS}
        addresses = await self._addresses(to)
        pool = await self._pool(to.host)
        for address in addresses:
            # By address, so that a second look-up cannot lead somewhere unchecked.
            url = httpcore2.URL(scheme=to.scheme, host=address, port=to.port, target=target)
            request = httpcore2.Request(method, url, headers=outgoing, content=body, extensions=extensions)
            try:
                response = await pool.handle_async_request(request)
                break
            except (httpcore2.ConnectError, httpcore2.ConnectTimeout):
                if address == addresses[-1]:
                    raise
        try:
            yield _without_secrets(response, [secret.encode() for secret in rule.secrets])
        finally:
            await response.aclose()

    async def close(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].aclose()

    async def _addresses(self, to: Destination) -> list[str]:
        found = await asyncio.get_running_loop().getaddrinfo(to.host, to.port, type=socket.SOCK_STREAM)
        addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
        for address in addresses:
            self._policy.check_address(to, address)
        return addresses

    async def _pool(self, host: str) -> httpcore2.AsyncConnectionPool:
        if host not in self._pools and len(self._pools) >= _POOLS_KEPT:
            await self._pools.pop(next(iter(self._pools))).aclose()
        if host not in self._pools:
            self._pools[host] = httpcore2.AsyncConnectionPool(
                self._trust, max_connections=None, keepalive_expiry=5
            )
        return self._pools[host]


def _outgoing_headers(headers: Headers, to: Destination, rule: Rule) -> Headers:
    # The Host header is ours too, or it could name another site behind the same address.
    ours = [
        (b"host", to.authority.encode()),
        *((k.lower().encode(), v.encode()) for k, v in rule.headers.items()),
    ]
    dropped = _ONE_HOP | {name for name, _ in ours} | (_HIDE_ECHOES if rule.headers else set())
    if any(name == b"transfer-encoding" for name, _ in headers):
        dropped.add(b"content-length")  # two lengths are how a second request is smuggled in
    identity = [(b"accept-encoding", b"identity")] if rule.headers else []
    return [*ours, *_without(headers, dropped), *identity]


def _without(headers: Iterable[tuple[bytes, bytes]], names: set[bytes]) -> Headers:
    return [(name, value) for name, value in headers if name.lower() not in names]


def _without_secrets(response: httpcore2.Response, secrets: list[bytes]) -> Response:
    headers = [(name, _masked(value, secrets)) for name, value in _without(response.headers, _ONE_HOP)]
    if secrets and any(k.lower() == b"content-encoding" and v.lower() != b"identity" for k, v in headers):
        raise Refused("the service compressed its reply unasked, so it cannot be checked for the credential")
    return Response(response.status, headers, _masked_stream(response.aiter_stream(), secrets))


def _masked(data: bytes, secrets: list[bytes]) -> bytes:
    for secret in secrets:
        data = data.replace(secret, b"*" * len(secret))
    return data


async def _masked_stream(chunks: AsyncIterator[bytes], secrets: list[bytes]) -> AsyncIterator[bytes]:
    held = b""
    async for chunk in chunks:
        data = _masked(held + chunk, secrets)
        # An ending that could be the start of a secret waits for the next chunk.
        keep = max((n for s in secrets for n in range(1, len(s)) if data.endswith(s[:n])), default=0)
        held = data[len(data) - keep :]
        yield data[: len(data) - keep]
    yield held
