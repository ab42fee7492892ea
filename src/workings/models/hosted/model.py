"""A model behind an HTTP API, as a `Model`."""

import asyncio
import contextlib
import itertools
import logging
import warnings
from collections.abc import AsyncGenerator

from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import ModelAPIError, ModelConnectionError
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from workings.models.hosted import failures, messages
from workings.models.hosted.clients import call_settings, make_client, open_http
from workings.models.hosted.endpoint import Endpoint
from workings.models.hosted.prices import cost_of
from workings.models.hosted.stream import StreamReader
from workings.models.protocol import Delta, FinishReason, ModelInfo, OnDelta, Reply, Request, Usage
from workings.settings import Settings

log = logging.getLogger(__name__)

_CUT_SHORT: dict[str | None, FinishReason] = {"length": "length", "content_filter": "refused"}


class HostedModel:
    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        # Reasoning models take no temperature. Ours is only a preference, so dropping it is not news.
        warnings.filterwarnings("ignore", message="Sampling parameters", category=UserWarning)
        self._endpoint = endpoint
        self._origin = f"{endpoint.format} {endpoint.name}@{endpoint.url}"
        profile = {} if endpoint.served else make_client(endpoint, open_http(endpoint)).profile
        sees_images = settings.model_sees_images
        if sees_images is None:
            sees_images = not endpoint.served and profile.get("supports_image_input") is not False
        self.info = ModelInfo(
            name=endpoint.name,
            provider=endpoint.provider,
            hosted=endpoint.hosted,
            native_tools=settings.model_native_tools is not False,
            sees_images=sees_images,
            context_tokens=settings.model_context_tokens or profile.get("context_window"),
            notice=_notice(endpoint, sees_images),
        )

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> Reply:
        history = messages.to_history(request.messages, self._origin, self.info.sees_images)
        async with contextlib.aclosing(self._stream_with_retries(request, history)) as stream:
            async for item in stream:
                if isinstance(item, Reply):
                    reply = item
                elif on_delta:
                    on_delta(item)  # out here, so that its errors are not taken for the provider's
        return reply

    async def _stream_with_retries(
        self, request: Request, history: list[ai.ModelMessage]
    ) -> AsyncGenerator[Delta | Reply, None]:
        for retries_done in itertools.count():
            started = False
            try:
                async with contextlib.aclosing(self._stream(request, history)) as stream:
                    async for item in stream:
                        started = True
                        yield item
                return
            except Exception as error:  # three SDKs parse what a server of any kind sends back
                # Once the caller has seen part of a reply, another try would be glued onto it.
                wait = None if started else failures.seconds_to_wait(error, retries_done)
                if wait is None:
                    # Not chained, since the SDK's error may quote the key.
                    raise failures.explain(error, self._endpoint) from None
            log.warning("%s is busy or out of reach. Trying again in %.0f s.", self._endpoint.host, wait)
            await asyncio.sleep(wait)

    async def _stream(
        self, request: Request, history: list[ai.ModelMessage]
    ) -> AsyncGenerator[Delta | Reply, None]:
        tools = [
            ToolDefinition(name=t.name, description=t.description, parameters_json_schema=dict(t.parameters))
            for t in request.tools
        ]
        reader = StreamReader(request.stop)
        # Connections belong to one event loop, and a model may be used from many: so one client a request.
        async with (
            open_http(self._endpoint) as http,
            model_request_stream(
                make_client(self._endpoint, http),
                history,
                model_settings=call_settings(self._endpoint, request),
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
        yield self._reply(response, reader)

    def _reply(self, response: ai.ModelResponse, reader: StreamReader) -> Reply:
        stated_reason = response.finish_reason or (response.provider_details or {}).get("finish_reason")
        if not stated_reason:  # half a figure must not pass for a whole one
            raise ModelConnectionError(self.info.name, "The stream ended before the reply did.")
        if response.finish_reason == "error":
            raise ModelAPIError(self.info.name, f"The reply ended in an error: {response.provider_details}")
        calls = messages.calls_of(response)[: reader.call_count]
        cut_short = None if reader.stopped else _CUT_SHORT.get(response.finish_reason)
        counted = response.usage
        usage = Usage(
            counted.input_tokens, counted.output_tokens, counted.cache_read_tokens, counted.cache_write_tokens
        )
        return Reply(
            text=reader.text,
            tool_calls=calls,
            finish_reason=cut_short or ("tool_calls" if calls else "stop"),
            usage=usage,
            cost=cost_of(usage, self._endpoint),
            provider_state=messages.state_of(response, self._origin),
        )


def _notice(endpoint: Endpoint, sees_images: bool) -> str:
    if not endpoint.hosted:
        return f"Using {endpoint.name}, served on this machine at {endpoint.url}."
    charts = ", charts" if sees_images else ""
    return (
        f"Sending your question, each file's name and profile (with sample values), the code{charts} "
        f"and whatever the code prints to {endpoint.name} at {endpoint.host}."
    )
