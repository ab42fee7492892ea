"""Each provider's SDK, set up as a pydantic-ai model. Only the SDK that is needed is imported."""

import re
from typing import Any, cast

import httpx2
from pydantic_ai.models import Model as Client
from pydantic_ai.settings import ModelSettings

from workings.models.hosted.clouds import AZURE_TOKEN
from workings.models.hosted.endpoint import Endpoint
from workings.models.hosted.login import Login
from workings.models.protocol import Request

_NO_KEY = "none"  # given no key at all, an SDK would look for one in the environment
_SERVED_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
_SERVED_HEADERS |= {"x-stainless-raw-response"}  # the SDK's note to itself that we read the bytes
_MOST_STOPS = 4
_LEAST_RESPONSES_CAP = 16  # the API refuses a lower one
_RESPONSES_ONLY = re.compile(r"(gpt-\d[\d.]*|o\d)-(pro|codex)\b")


def open_http(endpoint: Endpoint) -> httpx2.AsyncClient:
    async def drop_foreign_headers(request: httpx2.Request) -> None:
        # The SDK adds OpenAI's organisation, project and custom headers from the environment.
        for header in set(request.headers) - _SERVED_HEADERS:
            del request.headers[header]
        if endpoint.key and endpoint.provider == "azure" and endpoint.key_variable != AZURE_TOKEN:
            request.headers["api-key"] = endpoint.key
        elif endpoint.key:
            request.headers["authorization"] = f"Bearer {endpoint.key}"

    borrows_sdk = endpoint.served or endpoint.provider == "azure"
    return httpx2.AsyncClient(
        timeout=httpx2.Timeout(600, connect=10),
        trust_env=not endpoint.is_loopback,  # a proxy would take loopback requests off this machine
        event_hooks={"request": [drop_foreign_headers] if borrows_sdk else []},
    )


def make_client(endpoint: Endpoint, http: httpx2.AsyncClient, login: Login | None) -> Client:
    """The SDKs' own retries are off, so that every provider backs off in the same way."""
    handle = login.handle if login else None
    if endpoint.provider == "bedrock":
        return _bedrock(endpoint, handle)
    if endpoint.provider == "vertex":
        return (_claude_on_vertex if endpoint.format == "anthropic" else _vertex)(endpoint, http, handle)
    build = {"anthropic": _anthropic, "gemini": _gemini}.get(endpoint.format, _openai)
    return build(endpoint, http)


def needs_responses(endpoint: Endpoint) -> bool:
    """Whether it is an OpenAI model that takes no tools in Chat Completions, or is not served there at all."""
    from pydantic_ai.providers.openai import OpenAIProvider

    profile = OpenAIProvider.model_profile(endpoint.name) or {}
    return bool(
        profile.get("openai_chat_function_tools_require_reasoning_off")
        or _RESPONSES_ONLY.match(endpoint.name)
    )


def call_settings(endpoint: Endpoint, request: Request) -> ModelSettings:
    settings: dict[str, Any] = {
        "max_tokens": request.max_tokens,
        "temperature": request.temperature,
        "seed": request.seed,
    }
    if endpoint.format == "responses" and request.max_tokens:
        settings["max_tokens"] = max(request.max_tokens, _LEAST_RESPONSES_CAP)
    if endpoint.provider not in ("openai", "azure") and endpoint.format != "responses":
        # OpenAI's reasoning models refuse them. We cut the text in any case.
        settings["stop_sequences"] = [stop for stop in request.stop if stop.strip()][:_MOST_STOPS] or None
    elif not (endpoint.api_version and endpoint.format == "chat"):  # Azure's older versions refuse the field
        settings["openai_store"] = False
    if endpoint.format in ("anthropic", "responses", "bedrock"):
        settings["cache"] = True
    if endpoint.format == "anthropic":
        settings["anthropic_eager_input_streaming"] = True  # or code appears only once it is complete
    return cast(ModelSettings, {name: value for name, value in settings.items() if value is not None})


def _openai(endpoint: Endpoint, http: httpx2.AsyncClient) -> Client:
    from openai import AsyncAzureOpenAI, AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.azure import AzureProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    from workings.models.hosted.chat_stream import ChatModel

    options: dict[str, Any] = {"base_url": endpoint.url, "http_client": http, "max_retries": 0}
    options["api_key"] = endpoint.key or _NO_KEY
    sdk: Any = (
        AsyncAzureOpenAI(api_version=endpoint.api_version, **options)
        if endpoint.api_version
        else AsyncOpenAI(**options)
    )
    provider = (AzureProvider if endpoint.provider == "azure" else OpenAIProvider)(openai_client=sdk)
    if endpoint.format == "responses":
        return OpenAIResponsesModel(endpoint.name, provider=provider)
    profile = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
    # Such a model gets here only behind a gateway with no Responses, which may well translate the request.
    profile["openai_chat_function_tools_require_reasoning_off"] = False
    if endpoint.served:  # the older spellings are the ones that every server knows
        profile["openai_supports_strict_tool_definition"] = False
        profile["openai_chat_supports_max_completion_tokens"] = False
    return ChatModel(endpoint.name, provider=provider, profile=profile)


def _anthropic(endpoint: Endpoint, http: httpx2.AsyncClient) -> Client:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    sdk = AsyncAnthropic(
        api_key=endpoint.key or _NO_KEY, base_url=endpoint.url, http_client=http, max_retries=0
    )
    return AnthropicModel(endpoint.name, provider=AnthropicProvider(anthropic_client=sdk))


def _gemini(endpoint: Endpoint, http: httpx2.AsyncClient) -> Client:
    from google import genai
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    options = genai.types.HttpOptions(
        base_url=endpoint.url,
        api_version="v1beta",
        httpx_async_client=http,
        timeout=600_000,  # milliseconds; the SDK overrides the client's
        extra_body={"store": False},
    )
    sdk = genai.Client(vertexai=False, api_key=endpoint.key or _NO_KEY, http_options=options)
    return GoogleModel(endpoint.name, provider=GoogleProvider(client=sdk))


def _vertex(endpoint: Endpoint, http: httpx2.AsyncClient, credentials: Any) -> Client:
    from google import genai
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google_cloud import GoogleCloudProvider

    options = genai.types.HttpOptions(
        base_url=endpoint.url, api_version="v1beta1", httpx_async_client=http, timeout=600_000
    )
    # Always one or the other. With neither, the SDK would search for credentials, also on the network.
    account: dict[str, Any] = {"api_key": endpoint.key}
    if credentials:
        account = {"credentials": credentials, "project": endpoint.project, "location": endpoint.region}
    sdk = genai.Client(vertexai=True, http_options=options, **account)
    return GoogleModel(endpoint.name, provider=GoogleCloudProvider(client=sdk))


def _claude_on_vertex(endpoint: Endpoint, http: httpx2.AsyncClient, credentials: Any) -> Client:
    from anthropic import AsyncAnthropicVertex
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    sdk = AsyncAnthropicVertex(
        region=endpoint.region,
        project_id=endpoint.project,
        credentials=credentials,
        base_url=f"{endpoint.url}/v1",
        http_client=http,
        max_retries=0,
    )
    return AnthropicModel(endpoint.name, provider=AnthropicProvider(anthropic_client=sdk))


def _bedrock(endpoint: Endpoint, sdk: Any) -> Client:
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    return BedrockConverseModel(endpoint.name, provider=BedrockProvider(bedrock_client=sdk))
