"""A model behind an HTTP API, as a `Model`."""

import asyncio
import contextlib
import dataclasses
import logging
import threading
import warnings
from collections.abc import AsyncGenerator

from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import ModelConnectionError
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from workings.errors import ModelError
from workings.models.hosted import failures, messages
from workings.models.hosted.clients import call_settings, make_client, needs_responses, open_http
from workings.models.hosted.endpoint import Endpoint
from workings.models.hosted.login import log_in
from workings.models.hosted.served_context import OLLAMA_DEFAULT_TOKENS, ServedContext, ask_for_context
from workings.models.hosted.stream import StreamReader
from workings.models.protocol import Delta, FinishReason, ModelInfo, OnDelta, Reply, Request
from workings.models.text import estimate_request_tokens
from workings.records import Usage
from workings.settings import Settings

log = logging.getLogger(__name__)

# By pydantic-ai's names and those of servers. Any other reason is an error: half a figure must not pass for one.
_ENDINGS: dict[str, FinishReason] = {
    **dict.fromkeys(
        ("stop", "eos", "eos_token", "end_turn", "stop_sequence", "tool_call", "tool_use"), "stop"
    ),
    **dict.fromkeys(("length", "max_tokens", "model_length"), "length"),
    "content_filter": "refused",
}
_CAP_THAT_ALL_TAKE = 4096
# From this size on, OpenAI sets a part of the context aside for the reply: 400,000 tokens take 272,000 of input.
_OPENAI_SPLIT_CONTEXT = 400_000
_OPENAI_REPLY_TOKENS = 128_000


class HostedModel:
    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        # Reasoning models take no temperature. Ours is only a preference, so dropping it is not news.
        warnings.filterwarnings("ignore", message="Sampling parameters", category=UserWarning)
        self._endpoint = endpoint
        self._tries_responses = endpoint.format == "chat" and needs_responses(endpoint)
        self._chosen_tokens = settings.model_context_tokens
        self._served: ServedContext | None = None
        self._login = log_in(endpoint)
        profile = {} if endpoint.served else make_client(endpoint, open_http(endpoint), self._login).profile
        sees_images = settings.model_sees_images
        if sees_images is None:
            sees_images = not endpoint.served and profile.get("supports_image_input") is not False
        window = profile.get("context_window")
        if endpoint.provider in ("openai", "azure") and window and window >= _OPENAI_SPLIT_CONTEXT:
            window -= _OPENAI_REPLY_TOKENS
        price = endpoint.cost_of(Usage(output_tokens=1000))
        self.info = ModelInfo(
            name=endpoint.name,
            provider=endpoint.provider,
            hosted=endpoint.hosted,
            native_tools=settings.model_native_tools is not False,
            sees_images=sees_images,
            context_tokens=settings.model_context_tokens or window,
            notice=_notice(endpoint, sees_images),
            output_token_price=price / 1000 if price else None,
        )
        if endpoint.served:  # in a thread, since the caller's may have a running loop
            asking = threading.Thread(target=lambda: asyncio.run(self._learn_context()), daemon=True)
            asking.start()
            asking.join()

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> Reply:
        if self._endpoint.served:
            request = await self._kept_within_context(request)
        async with contextlib.aclosing(self._stream_with_retries(request)) as stream:
            async for item in stream:
                if isinstance(item, Reply):
                    reply = item
                elif on_delta:
                    on_delta(item)  # out here, so that its errors are not taken for the provider's
        return reply

    async def _learn_context(self) -> None:
        self._served = served = await ask_for_context(self._endpoint) or self._served
        sizes = (self._chosen_tokens, served.tokens if served else None)
        tokens = min((size for size in sizes if size), default=None)
        if served.drops_silently if served else self._endpoint.provider == "ollama":
            tokens = tokens or OLLAMA_DEFAULT_TOKENS
        self.info = dataclasses.replace(self.info, context_tokens=tokens)

    async def _kept_within_context(self, request: Request) -> Request:
        """Ollama would drop the start of the prompt, to fit either the rest of it or a long reply."""
        if (
            self._served is None or self._served.drops_silently
        ):  # it may have been restarted with another size
            await self._learn_context()
        if not (self._served and self._served.drops_silently and (size := self.info.context_tokens)):
            return request
        if (needed := estimate_request_tokens(request)) >= size:
            raise ModelError(
                f"The request needs about {needed:,} tokens, and Ollama gives {self.info.name} {size:,}. "
                "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH."
            )
        return dataclasses.replace(request, max_tokens=min(request.max_tokens or size, size - needed))

    async def _stream_with_retries(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        endpoint, retries_done = self._endpoint, 0
        if self._tries_responses:
            endpoint = dataclasses.replace(endpoint, format="responses")
        while True:
            endpoint = await self._signed_in(endpoint)
            history = messages.to_history(request.messages, _origin(endpoint), self.info.sees_images)
            started = False
            try:
                async with contextlib.aclosing(self._stream(endpoint, request, history)) as stream:
                    async for item in stream:
                        started = True
                        yield item
                return
            except Exception as error:  # four SDKs parse what a server of any kind sends back
                # Once the caller has seen part of a reply, another try would be glued onto it.
                if started:
                    wait = None
                elif endpoint.format != self._endpoint.format and failures.lacks_route(error):
                    endpoint = self._endpoint
                    continue
                elif (request.max_tokens or 0) > _CAP_THAT_ALL_TAKE and failures.refuses_cap(error):
                    request = dataclasses.replace(request, max_tokens=None)  # its own limit is the lower one
                    continue
                else:
                    wait = failures.seconds_to_wait(error, retries_done)
                if wait is None:
                    # Not chained, since the SDK's error may quote the key.
                    raise failures.explain(error, endpoint) from None
            retries_done += 1
            log.warning("%s is busy or out of reach. Trying again in %.0f s.", self._endpoint.host, wait)
            await asyncio.sleep(wait)

    async def _signed_in(self, endpoint: Endpoint) -> Endpoint:
        if self._login is None:
            return endpoint
        try:
            return dataclasses.replace(endpoint, secrets=await asyncio.to_thread(self._login.renew))
        except Exception as error:  # each kind of credentials has its own
            raise failures.explain_login(error, endpoint) from None

    async def _stream(
        self, endpoint: Endpoint, request: Request, history: list[ai.ModelMessage]
    ) -> AsyncGenerator[Delta | Reply, None]:
        tools = [
            ToolDefinition(name=t.name, description=t.description, parameters_json_schema=dict(t.parameters))
            for t in request.tools
        ]
        reader = StreamReader(request.stop)
        # Connections belong to one event loop, and a model may be used from many: so one client a request.
        async with (
            open_http(endpoint) as http,
            model_request_stream(
                make_client(endpoint, http, self._login),
                history,
                model_settings=call_settings(endpoint, request),
                model_request_parameters=ModelRequestParameters(function_tools=tools),
                instrument=False,
            ) as stream,
        ):
            async for event in stream:
                for delta in reader.read(event):
                    yield delta
            response = stream.get()
        for delta in reader.flush():
            yield delta
        yield self._reply(endpoint, response, reader)

    def _reply(self, endpoint: Endpoint, response: ai.ModelResponse, reader: StreamReader) -> Reply:
        stated_reason = (response.provider_details or {}).get("finish_reason") or response.finish_reason
        if not stated_reason:
            raise ModelConnectionError(self.info.name, "The stream ended before the reply did.")
        calls = messages.calls_of(response)[: reader.call_count]
        reason = str(response.finish_reason or stated_reason).lower()
        ending = "stop" if reader.stopped else _ENDINGS.get(reason, "error")
        error = f"{endpoint.name} broke off its reply ({failures.fit_to_show(str(stated_reason), endpoint)})."
        counted = response.usage
        usage = Usage(
            counted.input_tokens, counted.output_tokens, counted.cache_read_tokens, counted.cache_write_tokens
        )
        priced = endpoint
        if endpoint.provider == "azure" and response.model_name:  # a deployment may have any name
            priced = dataclasses.replace(endpoint, name=response.model_name)
        return Reply(
            text=reader.text,
            tool_calls=calls,
            finish_reason="tool_calls" if calls and ending == "stop" else ending,
            usage=usage,
            cost=priced.cost_of(usage),
            provider_state=messages.state_of(response, _origin(endpoint)),
            error=error if ending == "error" else "",
        )


def _origin(endpoint: Endpoint) -> str:
    return f"{endpoint.format} {endpoint.name}@{endpoint.url}"


def _notice(endpoint: Endpoint, sees_images: bool) -> str:
    if not endpoint.hosted:
        return f"Using {endpoint.name}, served on this machine at {endpoint.url}."
    charts = ", charts" if sees_images else ""
    return (
        f"Sending your question, each file's name and profile (with sample values), the code{charts} "
        f"and whatever the code prints to {endpoint.name} at {endpoint.host}."
    )
