"""Keeps the credentials that a source was given out of traces, prompts and messages."""

import re
from collections.abc import Mapping
from urllib.parse import parse_qsl, unquote, urlsplit

from workings.errors import ConfigError
from workings.trace.redaction import register_secret

_SHORTEST = 4
_SECRET_NAME = re.compile(
    r"(?:key|token|secret|password|passwd|passphrase|credentials?|authorization|cookie|(?:^|[_-])(?:pat|pass|auth))"
    r"(?:_?[0-9]+)?$|(?:^|_)(?:secret|password|api_key)_(?!(?:.*_)?(?:file|path|dir|name|id)$)",
    re.IGNORECASE,
)
# Hiding "application/json" or a version's date would spoil results and protect nothing.
_PUBLIC_HEADER = re.compile(r"accept(?:-.*)?|content-type|user-agent|.*-version", re.IGNORECASE)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def hide_variable(name: str, value: str) -> None:
    if _SECRET_NAME.search(name):
        _hide(value)


def hide_in_url(url: str) -> None:
    parts = urlsplit(url)
    _hide(unquote(parts.password or ""))
    for name, value in parse_qsl(parts.query):
        hide_variable(name, value)


def secret_headers(headers: Mapping[str, str] | None, owner: str) -> dict[str, str]:
    """The headers, checked and hidden. An error never shows a value."""
    if not isinstance(headers, Mapping | None):
        raise ConfigError(f"{owner}: headers must map names to text.")
    checked = {}
    for name, value in (headers or {}).items():
        if not isinstance(name, str) or not _HEADER_NAME.fullmatch(name):
            raise ConfigError(f"{owner}: {name!r} cannot be the name of a header.")
        if not isinstance(value, str) or not is_header_value(value.strip()):
            raise ConfigError(f"{owner}: the header {name} must be one line of ASCII text.")
        checked[name] = value.strip()
        if not _PUBLIC_HEADER.fullmatch(name):
            _hide(value)
    return checked


def is_header_value(text: str) -> bool:
    return text.isascii() and text.isprintable()


def _hide(value: str) -> None:
    value = value.strip()
    for secret in {value, re.sub(r"(?i)^(?:bearer|basic|token) +", "", value)}:
        if len(secret) >= _SHORTEST:
            register_secret(secret)
