"""Makes connections: set up alike, patient with a server that restarts, and never shared with a forked child."""

import math
import os
import time
import weakref
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.types.numeric import FloatDumper
from psycopg.types.string import StrDumperUnknown

from workings.store.database import BUSY_SECONDS, plain
from workings.store.postgres.address import Address

RESTART_SECONDS = 20.0
_RETRY_SECONDS = 0.2
# Both ends notice within about a minute that the other machine has gone. That is what frees its locks.
_CLIENT = {
    "application_name": "workings",
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "tcp_user_timeout": "60000",
}
_SESSION = f"""SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = 60000; SET lock_timeout = '{BUSY_SECONDS}s'; SET extra_float_digits = 3;
    SET jit = off"""  # compiling a page's query takes longer than running it

_connections: weakref.WeakSet[psycopg.Connection[Any]] = weakref.WeakSet()


class Connector:
    def __init__(self, address: Address) -> None:
        self._options: dict[str, Any] = _CLIENT | address.options | {"client_encoding": "UTF8"}
        self._has_worked = False
        self._down_since: float | None = None

    def connect(self) -> psycopg.Connection[Any]:
        """The wait counts from the first failure, so in a long outage only the first callers are held up."""
        while True:
            try:
                connection = self._connect()
            except psycopg.OperationalError:
                since = self._down_since = self._down_since or time.monotonic()
                if not self._has_worked or time.monotonic() - since >= RESTART_SECONDS:
                    raise
                time.sleep(_RETRY_SECONDS)
            else:
                self._has_worked, self._down_since = True, None
                return connection

    def _connect(self) -> psycopg.Connection[Any]:
        connection = psycopg.connect(autocommit=True, **self._options)
        _connections.add(connection)
        connection.execute(_SESSION)
        connection.autocommit = False
        connection.adapters.register_dumper(str, _PlainText)
        connection.adapters.register_dumper(float, _NullForNan)
        return connection


class _PlainText(StrDumperUnknown):
    """A name with a NUL in it must find nothing, as in SQLite, and not fail."""

    def dump(self, obj: str) -> Buffer | None:
        return plain(obj).encode()


class _NullForNan(FloatDumper):
    """As SQLite stores it. Here NaN would sort above every cost, and spoil every sum."""

    def dump(self, obj: float) -> Buffer | None:
        return None if math.isnan(obj) else super().dump(obj)


def _drop_inherited() -> None:
    """A child's copy of a socket would keep a dead parent's locks. Closing it politely would end the session."""
    for connection in list(_connections):
        if not connection.closed:
            with open(os.devnull, "rb") as nothing:
                os.dup2(nothing.fileno(), connection.fileno(), inheritable=False)
    _connections.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_inherited)
