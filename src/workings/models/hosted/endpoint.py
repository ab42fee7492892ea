"""Where a named model is served, and which key belongs to that place. Nothing here uses the network."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from workings.errors import ConfigError
from workings.prices import list_price
from workings.records import Usage

Format = Literal["chat", "responses", "anthropic", "gemini", "bedrock"]
SERVED_KEY_VARIABLE = "WORKINGS_MODEL_API_KEY"


@dataclass(frozen=True)
class Provider:
    name: str
    format: Format
    key_variables: tuple[str, ...]
    url_variable: str
    url: str

    def find_key(self) -> tuple[str, str]:
        """The variable that holds the key, and the key, which is empty if there is none."""
        keys = ((variable, os.environ.get(variable, "").strip()) for variable in self.key_variables)
        return next((pair for pair in keys if pair[1]), (self.key_variables[0], ""))


OPENAI = Provider("openai", "responses", ("OPENAI_API_KEY",), "OPENAI_BASE_URL", "https://api.openai.com/v1")
ANTHROPIC = Provider(
    "anthropic", "anthropic", ("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL", "https://api.anthropic.com"
)
GEMINI = Provider(
    "gemini",
    "gemini",
    ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "GOOGLE_GEMINI_BASE_URL",
    "https://generativelanguage.googleapis.com",
)
PROVIDERS = {
    "openai": OPENAI,
    "openai-responses": OPENAI,
    "anthropic": ANTHROPIC,
    "gemini": GEMINI,
    "google": GEMINI,
}


@dataclass(frozen=True)
class Endpoint:
    provider: str
    name: str
    format: Format
    url: str
    key_variable: str
    key: str = field(repr=False)
    hosted: bool = True
    served: bool = False
    """It is a server that the user pointed at, not one of the providers."""
    region: str = ""
    project: str = ""
    api_version: str = ""
    login: str = ""
    """What stands in for a key, in words: a cloud's own credentials."""
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """Those of the login, during a request."""

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc

    @property
    def is_loopback(self) -> bool:
        return _is_loopback(self.url)

    @property
    def is_relayed(self) -> bool:
        return _is_relayed(self.name)

    def cost_of(self, usage: Usage) -> float | None:
        return list_price(usage, self.name, self.provider, url=self.url if self.served else None)

    def check_key(self) -> None:
        # A gateway on this machine may want no key.
        if not (self.key or self.login or self.served or self.is_loopback):
            raise ConfigError(f"{self.provider}:{self.name} needs an API key. Set {self.key_variable}.")
        if not (self.key.isascii() and self.key.isprintable()):
            raise ConfigError(f"{self.key_variable} has a character that no key has. Copy the key again.")


def parse_endpoint(model: str) -> Endpoint | None:
    """The endpoint of `PROVIDER:NAME` or `NAME@URL`, or None if `model` is neither."""
    if match := re.fullmatch(r"(?:openai:)?(?:(.*?)@)??(https?://.*)", model):
        if not match[1]:
            raise ConfigError("Say which model to use at that URL: NAME@URL.")
        return _served("openai-compatible", match[1], checked_url(match[2], "The model's URL"))
    prefix, _, name = model.partition(":")
    if prefix not in (*PROVIDERS, "ollama"):
        return None
    if not name:
        raise ConfigError(f"Say which model to use: {prefix}:NAME.")
    if prefix == "ollama":
        return _served("ollama", name, _ollama_url())
    provider = PROVIDERS[prefix]
    url = checked_url(os.environ.get(provider.url_variable) or provider.url, provider.url_variable)
    # Every gateway speaks Chat Completions, and only some speak Responses. See also `needs_responses`.
    wire = "chat" if prefix == "openai" and url != provider.url else provider.format
    # Hosted even on loopback: what stands in for a provider there is most often a proxy to it.
    return Endpoint(provider.name, name, wire, url, *provider.find_key())


def _served(provider: str, name: str, url: str) -> Endpoint:
    url = url.removesuffix("/chat/completions")
    if not urlsplit(url).path:
        url += "/v1"
    key = os.environ.get(SERVED_KEY_VARIABLE, "").strip()
    hosted = _is_relayed(name) or not _is_loopback(url)
    return Endpoint(provider, name, "chat", url, SERVED_KEY_VARIABLE, key, hosted=hosted, served=True)


def _ollama_url() -> str:
    address = os.environ.get("OLLAMA_HOST", "").strip().rstrip("/") or "127.0.0.1"
    if "://" not in address:
        address = f"http://{address}" if re.search(r":\d+$", address) else f"http://{address}:11434"
    # The variable also tells Ollama where to listen, and "everywhere" includes here.
    return checked_url(address.replace("//0.0.0.0", "//127.0.0.1"), "OLLAMA_HOST")


def checked_url(url: str, source: str) -> str:
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ConfigError(f"{source} must look like http://HOST:PORT/v1 or https://HOST/v1.")
    if "@" in parts.netloc or parts.query:
        raise ConfigError(
            f"{source} must hold no password or query, as it is shown. Put a key in a variable."
        )
    return url.strip().rstrip("/")


def _is_relayed(name: str) -> bool:
    """A local Ollama passes these on to its maker's servers."""
    return name.endswith((":cloud", "-cloud"))


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
