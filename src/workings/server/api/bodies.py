"""What the routes read and answer with."""

import gzip
import io
import zlib
from typing import Annotated, Any

from fastapi import Depends, Request, Response

from workings.errors import InputError, LimitError
from workings.render.data import json_text
from workings.server.failures import Failure

GZIP_START = b"\x1f\x8b"


class Json(Response):
    """Written as `--json` writes it, so any text or figure that was stored can be sent."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json_text(content).encode()


def unpacked(body: bytes, encoding: str, most_mb: int) -> bytes:
    if encoding.lower() not in ("", "identity", "gzip"):
        raise Failure(415, f"The content encoding must be gzip or none, not {encoding!r:.40}.")
    if encoding.lower() != "gzip" and not body.startswith(GZIP_START):
        return body
    try:
        body = gzip.GzipFile(fileobj=io.BytesIO(body)).read((most_mb << 20) + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"The body is not valid gzip: {error}.") from None
    if len(body) > most_mb << 20:
        raise LimitError(f"Unpacked, the request is larger than the limit of {most_mb:,} MB.")
    if body.startswith(GZIP_START):
        raise InputError("The body is packed twice.")
    return body


def takes(*media_types: str) -> dict[str, Any]:
    """The OpenAPI description of a body that its route reads itself."""
    content = {
        name: {"schema": {"type": "object"} if "json" in name else {"type": "string", "format": "binary"}}
        for name in media_types
    }
    return {"requestBody": {"required": True, "content": content}}


async def _raw(request: Request) -> bytes:
    return await request.body()


Raw = Annotated[bytes, Depends(_raw)]
