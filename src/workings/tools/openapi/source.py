"""Loads a spec and calls its service."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin

from workings.errors import ConfigError, LimitError
from workings.extras import require_modules
from workings.tools.credentials import secret_headers
from workings.tools.documents import parse_document, read_file
from workings.tools.openapi.operations import PLACEHOLDER, Operation, OperationReader
from workings.tools.openapi.requests import request_parts
from workings.tools.tool import OutcomeUnknown, Tool, ToolFailed
from workings.tools.web import checked_url, new_client, same_origin, shown_url

if TYPE_CHECKING:
    import httpx2

_FETCH_SECONDS = 60


class OpenApiSource:
    def __init__(
        self,
        name: str,
        spec: str | os.PathLike[str] | Mapping[str, Any],
        *,
        base_url: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.name = name
        self._title = title = f"The OpenAPI service {name!r}"
        if not isinstance(spec, str | os.PathLike | Mapping):
            raise ConfigError(f"{title}: spec must be a path, an address or a mapping.")
        self.spec = spec
        self._spec_url = (
            checked_url(spec, f"{title}: spec") if isinstance(spec, str) and "://" in spec else None
        )
        self.base_url = checked_url(base_url, f"{title}: base_url") if base_url else None
        self.headers = secret_headers(headers, title)
        self._clients: dict[str, httpx2.AsyncClient] = {}

    async def open(self) -> Sequence[Tool]:
        require_modules("tools", self._title, "httpx2")
        try:
            content = await self._fetch(self._spec_url) if self._spec_url else None
            operations = await asyncio.to_thread(self._operations, content)
            addresses = [self.base_url or self._address(operation) for operation in operations]
        except (ConfigError, LimitError) as error:
            raise ConfigError(f"{self._title}: {str(error).rstrip('.')}.") from None
        for address in set(addresses) - self._clients.keys():
            self._clients[address] = new_client(address, self.headers)
        return [
            Tool(
                name=operation.name,
                description=operation.description,
                input_schema=operation.input_schema,
                output_schema=operation.output_schema,
                read_only=operation.method in ("GET", "HEAD"),
                source=self.name,
                call=partial(self._call, operation, address),
            )
            for operation, address in zip(operations, addresses, strict=True)
        ]

    async def close(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].aclose()

    async def _call(self, operation: Operation, address: str, arguments: dict[str, Any]) -> Any:
        import httpx2

        from workings.tools.openapi.exchange import exchange

        if (client := self._clients.get(address)) is None:
            raise ToolFailed(f"{self._title} is closed.")
        try:
            request = client.build_request(**request_parts(operation, address, arguments))
        except (ValueError, httpx2.InvalidURL) as error:
            raise ToolFailed(f"These arguments cannot be sent: {error}") from None
        return (await exchange(client, request)).value()

    async def _fetch(self, url: str) -> bytes:
        from workings.tools.openapi.exchange import exchange

        # A spec that is published elsewhere must not get the service's credentials.
        headers = self.headers if same_origin(url, self.base_url or url) else None
        try:
            async with asyncio.timeout(_FETCH_SECONDS), new_client(url, headers) as client:
                return (await exchange(client, client.build_request("GET", url))).content
        except (ToolFailed, OutcomeUnknown, TimeoutError) as error:
            cause = str(error) or f"no answer in {_FETCH_SECONDS} seconds"
            raise ConfigError(f"cannot fetch {shown_url(url)}: {cause}") from None

    def _operations(self, content: bytes | None) -> list[Operation]:
        from workings.tools.openapi.exchange import MOST_BYTES

        if isinstance(self.spec, Mapping):
            document: Any = dict(self.spec)
        elif content is not None:
            document = parse_document(content, shown_url(str(self.spec)))
        else:
            path = Path(os.path.expanduser(self.spec))
            document = parse_document(read_file(path, MOST_BYTES), str(path))
        if isinstance(document, dict) and "swagger" in document:
            raise ConfigError("its spec is Swagger 2. Convert it to OpenAPI 3, as swagger2openapi does")
        if not isinstance(document, dict) or not str(document.get("openapi")).startswith("3"):
            raise ConfigError("its spec is not an OpenAPI 3 document: it has no `openapi: 3.x`")
        operations = list(OperationReader(document, self.headers).operations())
        if not operations:
            raise ConfigError("its spec has no operations under `paths`")
        return operations

    def _address(self, operation: Operation) -> str:
        try:
            server: Any = operation.servers[0] if operation.servers else {"url": "/"}
            url = PLACEHOLDER.sub(lambda found: str(server["variables"][found[1]]["default"]), server["url"])
            url = checked_url(urljoin(self._spec_url or "", url), "its server")
        except (LookupError, TypeError, ValueError, ConfigError):
            raise ConfigError("its spec gives no full address for the service. Set base_url") from None
        if self._spec_url and self.headers and not same_origin(url, self._spec_url):
            raise ConfigError(
                f"its spec names another origin, {shown_url(url)}. To send the headers there, set base_url"
            )
        return url
