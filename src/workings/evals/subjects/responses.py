"""An agent behind a URL that speaks OpenAI's Responses API."""

import asyncio
import dataclasses
import os
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any

from workings.errors import ConfigError, WorkingsError
from workings.evals.subject import Assignment, Submission, Unavailable
from workings.evals.subjects.responses_trace import Exchange, store_exchange
from workings.evals.task import Case, content_of
from workings.models.extras import require_extra
from workings.models.hosted.endpoint import Endpoint, parse_endpoint
from workings.store import Store

if TYPE_CHECKING:
    from workings.evals.subjects.responses_client import Visit

_KEY_VARIABLE = "WORKINGS_AGENT_KEY"
_ENDED = ("completed", "failed", "incomplete", "cancelled", None)
_NOT_THE_AGENTS_FAULT = ("server_error", "rate_limit_exceeded")


class ResponsesAgent:
    scripted = False
    runs_code = True
    in_our_sandbox = False

    def __init__(
        self,
        url: str,
        model: str | None,
        instructions: str | None,
        store: Store,
        pace: Callable[[], Awaitable[object]],
    ) -> None:
        endpoint = self._endpoint = _endpoint(url, model or "")
        if endpoint.hosted and store.settings.local_only:
            raise ConfigError(
                f"The agent at {endpoint.host} is hosted, and --local-only (local_only) is set. "
                "Use a loopback address."
            )
        require_extra("hosted")
        endpoint.check_key()
        self._instructions, self._store, self._pace = instructions, store, pace
        self.label = f"{model} at {endpoint.host}" if model else endpoint.host
        self.configuration: Mapping[str, Any] = {
            "url": endpoint.url,
            "model": model,
            "instructions": instructions,
        }

    def cannot_take(self, case: Case) -> str | None:
        if faults := [fault.kind for fault in case.faults if fault.kind != "corrupt_file"]:
            return f"the fault {faults[0]} cannot be injected into an agent that runs its code elsewhere"
        if any("/" in name for name in case.files):
            return "its files are in folders, which an upload cannot keep"
        return None

    async def attempt(self, assignment: Assignment) -> Submission:
        from workings.evals.subjects.responses_client import Visit

        inputs = {name: await asyncio.to_thread(content_of, file) for name, file in assignment.files.items()}
        exchange = Exchange(assignment, inputs, self._endpoint, self._instructions)
        async with Visit(self._endpoint) as visit:
            await visit.upload(inputs)
            await visit.retrying(lambda: self._ask(visit, exchange))
            if exchange.response is not None:
                exchange.made = await visit.download(exchange.response, inputs)
        try:
            submission = await asyncio.to_thread(store_exchange, self._store, exchange)
        except WorkingsError as error:
            raise Unavailable(f"The response of {self._endpoint.host} cannot be stored: {error}") from error
        _refuse_if_broken(exchange.response or {}, self._endpoint.host, submission.trace_id)
        return submission

    async def _ask(self, visit: "Visit", exchange: Exchange) -> None:
        await self._pace()
        # Waiting for a turn or for a busy service is not the agent's time.
        exchange.start = time.time_ns()
        try:
            async with asyncio.timeout(exchange.assignment.budget.seconds):
                exchange.response = await visit.ask(exchange.assignment.question, self._instructions)
        except TimeoutError:
            exchange.response = None
        exchange.end = time.time_ns()


def _endpoint(url: str, model: str) -> Endpoint:
    """Like a served model's, but with a key of its own."""
    served = parse_endpoint(f"agent@{url.strip().rstrip('/').removesuffix('/responses')}")
    if served is None:
        raise ConfigError("The agent's URL must look like http://HOST:PORT/v1 or https://HOST/v1.")
    key = os.environ.get(_KEY_VARIABLE, "").strip()
    return dataclasses.replace(served, name=model, format="responses", key_variable=_KEY_VARIABLE, key=key)


def _refuse_if_broken(response: Mapping[str, Any], host: str, trace_id: str) -> None:
    error = response.get("error")
    if isinstance(error, dict) and error.get("code") in _NOT_THE_AGENTS_FAULT:
        raise Unavailable(f"The response of {host} failed with {error['code']}.", trace_id)
    if response.get("status") not in _ENDED:
        raise Unavailable(f"{host} sent a response that is still {response['status']!r:.40}.", trace_id)
