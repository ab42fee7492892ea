"""API keys and browsers' sessions, stored as hashes. A key's name is the owner of all that it makes."""

import contextlib
import hashlib
import hmac
import math
import re
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from workings.errors import InputError, NotFoundError
from workings.settings import Settings
from workings.store import KEEPER, open_store
from workings.text import iso_time
from workings.trace.redaction import register_secret

LOCAL = "local"
"""The owner of what the command line makes."""

SESSION_SECONDS = 30 * 24 * 3600

_NAME = re.compile(r"\w[\w.@-]{0,63}")
_SHORTEST = 8
_WRONG = "The API key is missing or wrong."


@dataclass(frozen=True)
class OwnLimits:
    """Of one name. What the operator has not set for it is the server's."""

    requests_a_minute: int
    sandboxes: int
    storage_mb: int
    dollars_a_month: float | None = None


class Keys:
    def __init__(self, settings: Settings, unstored: str | None = None) -> None:
        if unstored is not None and len(unstored) < _SHORTEST:
            raise InputError(f"WORKINGS_API_KEY must have {_SHORTEST} characters or more.")
        if unstored:
            register_secret(unstored)
        self._unstored = unstored and _hashed(unstored)
        self._stored = open_store(settings, KEEPER).resources
        self.link_key = new_key()
        """Signs a browser in as `local` while this server runs. It is no API key."""

    def add(self, name: str, expires: int | None = None) -> str:
        """Gives the key, which cannot be seen again. Keys of one name share their data and their limits."""
        _check_name(name)
        key = new_key()
        record = {"name": name, "created": int(time.time()), "id": _hashed(key), "expires": expires}
        self._stored.put("key", _hashed(key), record)
        return key

    def limit(self, name: str, limits: Mapping[str, float | None]) -> None:
        """Sets fields of `OwnLimits`. None puts the server's back."""
        _check_name(name)
        own = {**self.own_limits(name), **limits}
        self._stored.put("limits", name, {field: value for field, value in own.items() if value is not None})

    def own_limits(self, name: str) -> dict[str, Any]:
        return self._stored.find("limits", name) or {}

    def why_refused(self, key: str, otherwise: str = _WRONG) -> str:
        if (record := self._stored.find("key", _hashed(key))) and record.get("expires"):
            return f"The API key expired at {iso_time(record['expires'] * 10**9)}."
        return "The API key has been revoked." if self._stored.has("revoked key", _hashed(key)) else otherwise

    def list(self) -> Sequence[dict[str, Any]]:
        return self._stored.list("key", oldest_first=True)

    def revoke(self, name: str) -> int:
        named = [key for key in self.list() if name in (key["name"], key["id"][:12])]
        signed_in = self._stored.list("session", parent=name)
        if not named and not signed_in:
            raise NotFoundError(f"There is no key named {name!r:.80}.")
        for session in signed_in:
            self._forget(session["id"])
        for key in named:
            self._stored.delete("key", key["id"])
            self._stored.put("revoked key", key["id"], {})
        return len(named)

    def owner_of(self, key: str) -> str | None:
        return self._owner_of_hash(_hashed(key))

    def signs_in_as(self, key: str) -> str | None:
        return LOCAL if self._is_link_key(key) else self.owner_of(key)

    def start_session(self, key: str) -> str | None:
        """A cookie's value. It lasts no longer than the key that it was given for."""
        if (owner := self.signs_in_as(key)) is None:
            return None
        for old in self._stored.list("session", parent=owner):
            if old["ends"] < time.time():
                self._forget(old["id"])
        session = secrets.token_urlsafe(32)
        record = {"id": _hashed(session), "key": None if self._is_link_key(key) else _hashed(key)}
        self._stored.put(
            "session", _hashed(session), record | {"ends": time.time() + SESSION_SECONDS}, parent=owner
        )
        return session

    def owner_of_session(self, session: str) -> str | None:
        record = self._stored.find("session", _hashed(session))
        if record is None or record["ends"] < time.time():
            return None
        return LOCAL if record["key"] is None else self._owner_of_hash(record["key"])

    def end_session(self, session: str) -> None:
        if session:
            self._forget(_hashed(session))

    def _is_link_key(self, key: str) -> bool:
        return hmac.compare_digest(_hashed(key), _hashed(self.link_key))

    def _forget(self, session_id: str) -> None:
        with contextlib.suppress(NotFoundError):
            self._stored.delete("session", session_id)

    def _owner_of_hash(self, digest: str) -> str | None:
        if self._unstored and hmac.compare_digest(self._unstored, digest):
            return LOCAL
        record = self._stored.find("key", digest)
        return str(record["name"]) if record and time.time() < (record.get("expires") or math.inf) else None


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(f"A key's name is up to 64 letters, digits and . @ - _, not {name!r:.80}.")


def new_key() -> str:
    """In the form of E2B's, since its SDK checks that. OpenAI's takes any."""
    return f"e2b_{secrets.token_hex(20)}"


def _hashed(key: str) -> str:
    """A key is random and long, so a slow hash would add nothing."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()
