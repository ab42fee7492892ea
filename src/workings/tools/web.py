"""What sources that speak HTTP have in common."""

import ipaddress
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from workings.errors import ConfigError
from workings.tools.credentials import hide_in_url

if TYPE_CHECKING:
    import httpx2

GATEWAY_GAVE_UP = (502, 504)
"""The server behind the gateway may have done the work."""
_CONNECT_SECONDS = 10


def checked_url(url: object, what: str) -> str:
    try:
        parts = urlsplit(url) if isinstance(url, str) and url.isprintable() else None
        if parts and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            hide_in_url(str(url))
            return str(url).strip()
    except ValueError:
        pass
    raise ConfigError(f"{what} must be a full address that starts with http:// or https://.")


def shown_url(url: str) -> str:
    """Without the parts that may hold a credential."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def same_origin(first: str, second: str) -> bool:
    return _origin(first) == _origin(second)


def new_client(url: str, headers: Mapping[str, str] | None) -> "httpx2.AsyncClient":
    """It has no limit on time or connections: the toolbox sets both."""
    import httpx2

    return httpx2.AsyncClient(
        headers=headers,
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        # Under the five seconds after which many servers drop an idle connection, perhaps as a write sets off.
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=2),
        trust_env=not _is_loopback(url),
    )


def was_never_sent(error: BaseException | None) -> bool:
    import httpx2

    return isinstance(
        error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError | httpx2.UnsupportedProtocol
    )


def reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
