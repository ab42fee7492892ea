"""Where alerts may go, which only the operator says, and how one is sent: signed as Standard Webhooks specifies."""

import base64
import hmac
import http.client
import json
import re
import secrets
import time
import urllib.error
import urllib.request
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from workings.errors import InputError, NotFoundError
from workings.settings import Settings
from workings.store import KEEPER, open_store

_KIND = "webhook"
_NAME = re.compile(r"\w[\w.-]{0,63}")
_SECONDS = 10


class Undelivered(Exception):
    """The message names the cause, and never the address, which is often a secret."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any) -> None:
        return None


@dataclass(frozen=True)
class Webhook:
    name: str
    owner: str
    url: str = field(repr=False)
    secret: str = field(repr=False)

    def send(self, message_id: str, message: Mapping[str, Any]) -> None:
        body, now = json.dumps(message).encode(), str(int(time.time()))
        key = base64.b64decode(self.secret.removeprefix("whsec_"))
        signature = base64.b64encode(
            hmac.digest(key, f"{message_id}.{now}.".encode() + body, "sha256")
        ).decode()
        headers = {"webhook-id": message_id, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
        request = urllib.request.Request(self.url, body, headers | {"content-type": "application/json"})
        try:
            urllib.request.build_opener(_NoRedirects).open(request, timeout=_SECONDS).close()
        except urllib.error.HTTPError as error:
            error.close()
            raise Undelivered(f"it answered with status {error.code}") from None
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", error)
            words = getattr(cause, "strerror", None) or type(cause).__name__
            raise Undelivered(f"it could not be reached ({words})") from None


class Webhooks:
    def __init__(self, settings: Settings) -> None:
        self._stored = open_store(settings, KEEPER).resources

    def add(self, name: str, url: str, owner: str) -> Webhook:
        """It takes the place of the owner's of that name, and keeps its secret."""
        if not _NAME.fullmatch(name):
            raise InputError(f"A webhook's name is up to 64 letters, digits and . - _, not {name!r:.80}.")
        if not _is_sendable(url):
            raise InputError("A webhook's address is an http:// or https:// URL, with no user and no spaces.")
        earlier = self.find(name, owner)
        secret = earlier.secret if earlier else f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
        self._stored.put(_KIND, f"{owner}/{name}", vars(webhook := Webhook(name, owner, url, secret)))
        return webhook

    def find(self, name: str, owner: str) -> Webhook | None:
        record = self._stored.find(_KIND, f"{owner}/{name}")
        return Webhook(**record) if record else None

    def list(self, owner: str | None = None) -> Sequence[Webhook]:
        every = (Webhook(**record) for record in self._stored.list(_KIND, oldest_first=True))
        return [each for each in every if owner in (None, each.owner)]

    def remove(self, name: str, owner: str) -> None:
        if not self.find(name, owner):
            raise NotFoundError(f"{owner} has no webhook {name!r:.80}.")
        self._stored.delete(_KIND, f"{owner}/{name}")


def _is_sendable(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_plain = re.fullmatch(r"[!-~]+", url) and parts.username is None and parts.port != 0
    except ValueError:
        return False
    return bool(is_plain and parts.scheme in ("http", "https") and parts.hostname)
