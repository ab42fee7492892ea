"""Sends a request, and gives its answer as a plain value."""

from dataclasses import dataclass
from typing import Any

import httpx2

from workings.tools.encoding import json_or_text
from workings.tools.openapi.operations import bare_type, is_json, is_text
from workings.tools.tool import Binary, OutcomeUnknown, ToolFailed
from workings.tools.web import GATEWAY_GAVE_UP, reason, same_origin, shown_url, was_never_sent
from workings.trace.redaction import current_redactor

MOST_BYTES = 32 * 2**20
_MOST_REDIRECTS = 5
_ERROR_SHOWN = 2000


@dataclass(frozen=True)
class Answer:
    content: bytes
    media_type: str
    charset: str | None

    def text(self) -> str:
        try:
            return self.content.decode(self.charset or "utf-8").removeprefix("\ufeff")
        except LookupError:
            return self.content.decode()

    def value(self) -> Any:
        if not self.content:
            return "" if is_text(self.media_type) else None
        try:
            if is_json(self.media_type) or not self.media_type:
                return json_or_text(self.text())
            if is_text(self.media_type):
                return self.text()
        except UnicodeError:
            pass
        return Binary(self.content, self.media_type or "application/octet-stream")


async def exchange(client: httpx2.AsyncClient, request: httpx2.Request) -> Answer:
    reading = request.method in ("GET", "HEAD")
    # Once a write may have been done, no later trouble may look like a failure that is safe to repeat.
    failure: type[Exception] = ToolFailed
    for _ in range(_MOST_REDIRECTS + 1):
        where = f"{request.method} {shown_url(str(request.url))}"
        try:
            response = await client.send(request, stream=True)
            try:
                content = await _read(response)
            finally:
                await response.aclose()
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            if was_never_sent(error):
                raise failure(f"{where} could not connect: {reason(error)}") from None
            raise OutcomeUnknown(f"{where} broke off before its answer was whole: {reason(error)}") from None
        status = f"HTTP {response.status_code} {response.reason_phrase}".strip()
        if not reading and (response.is_success or response.status_code in (302, 303)):
            failure = OutcomeUnknown
        if following := response.next_request:
            if not same_origin(str(request.url), str(following.url)):
                raise failure(f"{status}: it redirects to another origin, {shown_url(str(following.url))}")
            request = following
            continue
        if not response.is_success:
            said = current_redactor().redact(content[:65_536].decode(errors="replace")).strip()[:_ERROR_SHOWN]
            kind = OutcomeUnknown if response.status_code in GATEWAY_GAVE_UP else failure
            raise kind(f"{status}: {said}" if said else status)
        if len(content) > MOST_BYTES:
            raise failure(
                f"{where} gave {status}, but its answer is over the limit of {MOST_BYTES // 2**20} MB."
            )
        media_type = "" if request.method == "HEAD" else bare_type(response.headers.get("content-type", ""))
        return Answer(content, media_type, response.charset_encoding)
    raise failure(f"{where} redirects more than {_MOST_REDIRECTS} times.")


async def _read(response: httpx2.Response) -> bytes:
    content = bytearray()
    async for chunk in response.aiter_bytes():
        content += chunk
        if len(content) > MOST_BYTES:
            break
    return bytes(content)
