"""Sends each request to the process that holds what it is about."""

import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from workings.server.paths import is_page
from workings.server.relay import RELAYED, answer, relay
from workings.server.siblings import FIRST
from workings.server.state import State

_OF_A_SANDBOX = re.compile(r"(?:/v2)?/sandboxes(?:/([^/]+).*)?", re.S)
_OF_A_RESPONSE = re.compile(r"/v1/(?:responses|containers)/([^/]+).*", re.S)
_HEAVY = re.compile(r"/api/audits|/api/traces/[^/]+/(?:audit|grades)")


class Routing:
    def __init__(self, app: ASGIApp, state: State) -> None:
        self._app, self._state, self._siblings = app, state, state.siblings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (
            scope["type"] != "http"
            or RELAYED in scope
            or (home := self._home(scope)) == self._siblings.number
        ):
            await self._app(scope, receive, send)
        else:
            await relay(self._siblings, home, scope, receive, send)

    def _home(self, scope: Scope) -> int:
        siblings, path, is_post = self._siblings, scope["path"], scope["method"] == "POST"
        if is_page(path):  # people are few, and only this one has the tools
            return FIRST
        if named := _OF_A_SANDBOX.fullmatch(path):
            if named[1]:
                return siblings.home_of(named[1])
            return siblings.any_in_front() if is_post else siblings.number
        if not path.startswith(("/v1/", "/api/")) and (
            sandbox_id := Headers(scope=scope).get("e2b-sandbox-id")
        ):
            return siblings.home_of(sandbox_id)
        if named := _OF_A_RESPONSE.fullmatch(path):
            return self._state.home_of_response(named[1])
        if path == "/v1/containers" and is_post:
            return FIRST if self._state.config.has_model_in_memory else siblings.any_in_front()
        if path == "/v1/traces" and not self._state.config.settings.store_content:
            return siblings.back[0]  # its spans are held in memory
        return siblings.any_at_back() if path == "/v1/traces" or _HEAVY.fullmatch(path) else siblings.number


def take_mail(app: ASGIApp, state: State) -> None:
    """From now on this process answers its siblings."""

    def take(message: bytes, fds: list[int]) -> None:
        if fds:
            state.jobs.spawn(answer(app, fds[0]))
        else:
            state.pool.give_way(int(message))

    state.siblings.listen(take)
