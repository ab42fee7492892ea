"""What a failed request means: how long to wait before another try, or what to tell the user."""

import random
import re

from pydantic_ai import exceptions as ai

from workings.errors import ModelError
from workings.models.hosted.endpoint import Endpoint
from workings.models.text import without_paths

_RETRIES = 6  # about a minute of waiting in all, the window of most rate limits
_CONNECTION_RETRIES = 2
_LONGEST_WAIT_SECONDS = 120
_BUSY = (ai.ModelRateLimitError, ai.ModelUnavailableError)
_FLAKY = (ai.ModelServerError, ai.ModelConnectionError)
_FENCED_CODE = "WORKINGS_MODEL_NATIVE_TOOLS=false"
_NO_TOOLS = re.compile(r"not support tools|tool.choice|--jinja|tools? .{0,20}not supported", re.IGNORECASE)
_CAP_RANGE = re.compile(r"max\w{0,12}tokens.*\d{4}", re.IGNORECASE | re.DOTALL)


def seconds_to_wait(error: Exception, retries_done: int) -> float | None:
    """None if another try is of no use."""
    allowed = (
        _RETRIES if isinstance(error, _BUSY) else _CONNECTION_RETRIES if isinstance(error, _FLAKY) else 0
    )
    if retries_done >= allowed:
        return None
    asked = _retry_after(error)
    if asked is None:
        return float(2**retries_done) * random.uniform(0.75, 1.25)  # so that parallel runs spread out
    return asked if asked <= _LONGEST_WAIT_SECONDS else None


def lacks_route(error: Exception) -> bool:
    return getattr(error, "status_code", None) in (404, 405, 501)


def refuses_cap(error: Exception) -> bool:
    """Whether `max_tokens` may be more than the model can write, or than its context has left."""
    return isinstance(error, ai.ModelContextWindowExceededError) or (
        getattr(error, "status_code", None) in (400, 422) and bool(_CAP_RANGE.search(_provider_words(error)))
    )


def explain(error: Exception, endpoint: Endpoint) -> ModelError:
    said = fit_to_show(_provider_words(error), endpoint)
    return ModelError(f"{_summary(error, endpoint, said)} ({said})")


def explain_login(error: Exception, endpoint: Endpoint) -> ModelError:
    return ModelError(f"Cannot sign in with {endpoint.login}. ({fit_to_show(str(error), endpoint)})")


def fit_to_show(said: str, endpoint: Endpoint) -> str:
    for secret in (endpoint.key, *endpoint.secrets):
        if len(secret) >= 8:  # some servers quote the key that they refuse
            said = said.replace(secret, "[key]")
    return " ".join(without_paths(said).split())[:400]


def _summary(error: Exception, endpoint: Endpoint, said: str) -> str:
    host, status = endpoint.host, getattr(error, "status_code", None)
    match error:
        case _ if endpoint.login and (isinstance(error, ai.ModelAuthenticationError) or status == 403):
            return f"{host} refused {endpoint.login}. Check that they are valid, and may use {endpoint.name}."
        case ai.ModelAuthenticationError() if not endpoint.key:
            return f"{host} needs an API key. Set {endpoint.key_variable}."
        case ai.ModelAuthenticationError():
            return f"{host} refused the API key in {endpoint.key_variable}. Check that it is valid."
        case _ if isinstance(error, ai.ModelNotFoundError) or status == 404:
            close = getattr(error, "suggested_model_id", None)
            hint = f"Did you mean {close}?" if close else "Check the name and the URL."
            return f"{endpoint.url} has no model named {endpoint.name!r}. {hint}"
        case ai.ModelQuotaExceededError():
            return f"The account at {host} has no quota or credit left."
        case ai.ModelRateLimitError():
            wait = _retry_after(error)
            when = f"in {wait:.0f} s" if wait else "later"
            return f"{host} is limiting the rate of requests. Try again {when}."
        case ai.ModelContextWindowExceededError():
            return f"The conversation is too long for the context of {endpoint.name}. Start a new one."
        case ai.ModelTimeoutError():
            return f"{host} did not answer in time."
        case ai.ModelConnectionError():
            return (
                f"Cannot reach {endpoint.url}, or it broke off. Check that it is up and the address is right."
            )
        case _ if endpoint.served and _NO_TOOLS.search(said):
            return f"{endpoint.name} takes no tool calls. For fenced code, set {_FENCED_CODE}."
    return f"The request to {endpoint.name} at {host} failed{f' with HTTP {status}' if status else ''}."


def _retry_after(error: Exception) -> float | None:
    return error.retry_after if isinstance(error, ai.ModelAPIError) else None


def _provider_words(error: Exception) -> str:
    body = getattr(error, "body", None)
    while isinstance(body, dict):
        body = next(filter(None, map(body.get, ("error", "message", "Error", "Message"))), None)
    return str(body or getattr(error, "message", None) or error) or type(error).__name__
