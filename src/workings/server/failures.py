"""Errors as each API's clients expect them, and as pages for a browser."""

import logging
from collections.abc import Mapping

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response
from starlette.types import Scope

from workings import errors
from workings.server import logs
from workings.server.html import page
from workings.server.paths import is_page
from workings.text import well_formed
from workings.watching.spending import CapReached

log = logging.getLogger(__name__)

_STATUSES: tuple[tuple[type[errors.WorkingsError], int], ...] = (
    (errors.NotFoundError, 404),
    (errors.LimitError, 413),
    (errors.InputError, 400),
    (errors.CapacityError, 429),
    (errors.ModelError, 502),
    (errors.IsolationError, 503),
    (errors.SandboxError, 409),
    (errors.StoreError, 503),
    (errors.ConfigError, 400),
)
NO_QUOTA = "insufficient_quota"
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class Failure(Exception):
    """Ends a request with this status. A `WorkingsError` does too, with the status of its kind."""

    def __init__(
        self,
        status: int,
        message: str,
        *,
        code: str | None = None,
        param: str | None = None,
        wait: int | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.param, self.wait = status, code, param, wait


def failure_of(error: Exception, work: str = "A job") -> Failure:
    """An error that nobody raised on purpose is logged, and its message is kept from the client."""
    if isinstance(error, Failure):
        return error
    if isinstance(error, CapReached):
        return Failure(429, str(error), code=NO_QUOTA)
    status = next((status for kind, status in _STATUSES if isinstance(error, kind)), None)
    if status is None:
        log.error("%s failed", work, exc_info=error)
        return Failure(500, "The server failed. Its log has the cause.")
    return Failure(status, str(error), code="too_many_sandboxes" if status == 429 else None)


def response_for(scope: Scope, failure: Failure) -> Response:
    path, message = scope["path"], well_formed(str(failure))
    request = HTTPConnection(scope)
    if failure.status not in (400, 404):  # those quote what the client sent
        logs.note_problem(message)
    if "text/html" in request.headers.get("accept", "") and not path.startswith(("/v1/", "/api/")):
        if failure.status != 401:
            return page(
                request, "error.html", status_code=failure.status, code=failure.status, message=message
            )
        if not is_page(path):  # signing in would not open it
            message = "No page has this address. The APIs take a key in a header."
            return page(request, "error.html", status_code=401, code=404, message=message)
        query = scope["query_string"].decode(errors="replace")
        then = f"{path}?{query}".rstrip("?") if scope["method"] == "GET" else ""
        return page(request, "sign_in.html", status_code=401, problem="", then=then)
    # Without this, OpenAI's SDK sends a request again after a 409 or a 500.
    headers = {"x-should-retry": str(failure.status == 429 and failure.code != NO_QUOTA).lower()}
    headers |= {"retry-after": str(failure.wait or 1)} if failure.status == 429 else {}
    headers |= {"www-authenticate": "Bearer"} if failure.status == 401 else {}
    body: Mapping[str, object] = {"code": failure.code or failure.status, "message": message}
    if path.startswith(("/v1/", "/api/")):
        kind = _TYPES.get(
            failure.status, "server_error" if failure.status >= 500 else "invalid_request_error"
        )
        body = {"error": {"message": message, "type": kind, "param": failure.param, "code": failure.code}}
    return JSONResponse(body, failure.status, headers)
