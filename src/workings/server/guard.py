"""What every request passes before a route sees it: Host, Origin, key or cookie, rate, size and nesting."""

import math
import re
import time
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from workings.server import logs
from workings.server.cookies import is_from_our_page, session_of
from workings.server.e2b.sessions import ENDED, opened_by, token_in
from workings.server.failures import Failure, failure_of, response_for
from workings.server.metrics import Metrics
from workings.server.paths import is_page, needs_no_key, stores, takes_uploads
from workings.server.quotas import Quotas
from workings.server.relay import ADMITTED, PASSED_ON
from workings.server.state import State
from workings.trace.ran_here import traceparent

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_SAFE_HEADERS = {
    "x-content-type-options": "nosniff",
    "content-security-policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, state: State) -> None:
        self._app, self._state, self._config = app, state, state.config
        self._metrics = state.part(Metrics)
        self._hosts = {name.lower() for name in (*_LOOPBACK, *state.config.hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.monotonic(), 0
        too_large: list[Failure] = []
        logs.begin_request()

        async def sending(message: Message) -> None:
            nonlocal status
            if too_large and not status:  # a parser may have made another error of it
                return
            if message["type"] == "http.response.start":
                status, headers = message["status"], MutableHeaders(scope=message)
                for name, value in _SAFE_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            headers = Headers(scope=scope)
            self._admit(scope, headers)
            traceparent.set(headers.get("traceparent", ""))
            await self._app(scope, await self._limited(scope, headers, receive, too_large), sending)
            if too_large and not status:
                raise too_large[0]
        except Exception as error:
            failure = (
                too_large.pop() if too_large else failure_of(error, f"{scope['method']} {scope['path']!a}")
            )
            if status:
                raise
            await response_for(scope, failure)(scope, receive, sending)
        finally:
            if ADMITTED not in scope:
                self._metrics.observe(scope, status, time.monotonic() - started)
            if PASSED_ON not in scope:
                logs.end_request(scope, status, time.monotonic() - started)

    def _admit(self, scope: Scope, headers: Headers) -> None:
        host = headers.get("host", "")
        # A page can point a name of its own at loopback, and a browser then calls it the same origin.
        if _hostname(f"//{host}") not in self._hosts:
            raise Failure(
                403, f"This server does not answer to {host!r:.100}. Start it with --allow-host NAME."
            )
        # A chart's frame has no origin, and asks for its script, which is public.
        origin = None if scope["path"] == "/static/charts.js" else headers.get("origin")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            raise Failure(403, "Requests from pages of another origin are refused.")
        if self._state.jobs.draining:
            raise Failure(503, "The server is shutting down.")
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        key = headers.get("x-api-key") or (bearer.strip() if scheme.lower() == "bearer" else "")
        owner = self._state.keys.owner_of(key) if key else self._signed_in(scope, headers)
        scope["workings.owner"] = owner
        by_token = None if is_page(scope["path"]) else opened_by(self._state, headers)
        if by_token:
            logs.note_trace(by_token.box.trace_id)
        if caller := owner or (by_token and by_token.owner):
            scope["workings.caller"] = caller
            if ADMITTED not in scope:
                self._count(caller)
        elif "e2b-sandbox-id" in headers and token_in(headers):
            raise Failure(502, ENDED)
        elif needs_no_key(scope["path"]) or (scope["path"] == "/" and b"key=" in scope["query_string"]):
            return
        elif is_page(scope["path"]) and not key:
            raise Failure(401, "You are not signed in. Reload the page, and sign in.", code="invalid_api_key")
        else:
            raise Failure(401, self._state.keys.why_refused(key), code="invalid_api_key")

    def _signed_in(self, scope: Scope, headers: Headers) -> str | None:
        if not is_page(scope["path"]) or not (session := session_of(headers)):
            return None
        if scope["method"] not in ("GET", "HEAD") and not is_from_our_page(headers):
            raise Failure(403, "This form did not come from one of this server's pages.")
        return self._state.keys.owner_of_session(session)

    def _count(self, owner: str) -> None:
        most = self._state.limits_of(owner).requests_a_minute
        if wait := self._state.ledger.count_request(owner, most):
            message = f"This key is past its limit of {most:,} requests a minute."
            raise Failure(429, message, code="rate_limit_exceeded", wait=math.ceil(wait))

    async def _limited(
        self, scope: Scope, headers: Headers, receive: Receive, too_large: list[Failure]
    ) -> Receive:
        is_json = "json" in headers.get("content-type", "json").lower()
        is_upload = not is_json and takes_uploads(scope["path"])
        most_mb = self._config.upload_mb if is_upload else self._config.json_mb
        most = most_mb << 20
        refusal = Failure(413, f"The request is larger than the limit of {most_mb:,} MB.", code="too_large")
        stated = int(length) if (length := headers.get("content-length", "")).isdecimal() else 0
        if stated > most:
            raise refusal
        if (
            (caller := scope.get("workings.caller"))
            and ADMITTED not in scope
            and stores(scope["method"], scope["path"])
        ):
            room = await self._state.part(Quotas).take(caller, stated)
            if room < most:
                most, refusal = room, self._state.part(Quotas).refusal(caller)
        size = 0

        async def counting() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > most:
                too_large[:] = [refusal]
                raise refusal
            return message

        if not is_json or scope["method"] in ("GET", "HEAD"):
            return counting
        read = [await counting()]
        while read[-1].get("more_body"):
            read.append(await counting())
        body = b"".join(message.get("body", b"") for message in read)
        # Only the route for OTLP unpacks gzip, and it checks what comes out.
        if not body.startswith(b"\x1f\x8b") and is_deeper(body, self._config.nesting):
            raise Failure(413, f"The JSON is nested more than {self._config.nesting} deep.", code="too_deep")
        read.reverse()

        async def replaying() -> Message:
            return read.pop() if read else await receive()

        return replaying


def _hostname(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None


def is_deeper(body: bytes, most: int) -> bool:
    if body.count(b"[") + body.count(b"{") <= most:
        return False
    depth = 0
    for bracket in _STRING.sub(b"", body).translate(None, _NOT_BRACKETS):
        depth += 1 if bracket in b"[{" else -1
        if depth > most:
            return True
    return False
