"""Files into the store, and out of it in a way that no browser runs."""

import asyncio
import hashlib
import re
from collections.abc import Callable, Iterator
from typing import IO, Any
from urllib.parse import quote

from starlette.responses import StreamingResponse

from workings.store import Store

_CHUNK_BYTES = 1 << 20
_INERT = re.compile(r"image/(?:png|jpeg|gif|webp)|text/(?:plain|csv)|application/json")


async def keep_upload(store: Store, holder: str, content: IO[bytes]) -> tuple[str, int]:
    """Copies an upload, which is on disk by now, to the blobs. Gives its hash and size."""

    def keep() -> tuple[str, int]:
        content.seek(0)
        source: Any = content
        sha256, size = hashlib.file_digest(source, "sha256").hexdigest(), content.tell()
        content.seek(0)
        store.blobs.keep(holder, sha256, lambda: content)
        return sha256, size

    return await asyncio.to_thread(keep)


def download(open_content: Callable[[], IO[bytes]], name: str, media_type: str = "") -> StreamingResponse:
    """HTML, SVG and whatever else could run as this server go out as plain bytes."""
    content = open_content()

    def chunks() -> Iterator[bytes]:
        with content:
            while chunk := content.read(_CHUNK_BYTES):
                yield chunk

    headers = {
        "content-disposition": f"attachment; filename*=UTF-8''{quote(name, safe='', errors='replace')}"
    }
    safe_type = media_type if _INERT.fullmatch(media_type) else "application/octet-stream"
    return StreamingResponse(chunks(), headers=headers, media_type=safe_type)
