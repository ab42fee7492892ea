"""Tells whether a writer on any machine is alive: each holds an advisory lock, which ends with its session."""

import os
import threading
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

import psycopg
from sqlalchemy import Connection, text

from workings.store.postgres.connector import Connector

_CHECK_SECONDS = 1
GRACE_SECONDS = 10
"""After the server starts, every writer has this long to take its lock again."""

_IS_ALIVE = text("""
    SELECT extract(epoch FROM clock_timestamp() - pg_postmaster_start_time()) < :grace OR EXISTS (
        SELECT FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1
        AND lpad(to_hex(classid::bigint), 8, '0') || lpad(to_hex(objid::bigint), 8, '0') = :writer
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))""")
# The running ones too, so that this waits for anyone who is marking them as dead just now.
_REVIVE = """
    UPDATE traces t SET status = 'running' WHERE writer = %s AND status IN ('running', 'died') AND EXISTS (
        SELECT FROM spans s
        WHERE s.owner = t.owner AND s.trace_id = t.id AND s.parent_id IS NULL AND s.status = 'running')"""


class SessionPresence:
    def __init__(self, connector: Connector, read: Callable[[], AbstractContextManager[Connection]]) -> None:
        self._connector, self._read = connector, read
        self._writer = ""
        self._starting = threading.Lock()
        self._leave: Callable[[], object] = lambda: None

    def writer(self) -> str:
        with self._starting:
            if not self._writer:
                writer, leaving = os.urandom(8).hex(), threading.Event()
                session = _lock(self._connector, writer)
                holder = threading.Thread(
                    target=_hold,
                    args=(self._connector, writer, session, leaving),
                    name="workings-presence",
                    daemon=True,
                )
                holder.start()
                self._leave = weakref.finalize(self, _leave, leaving, holder, os.getpid())
                self._writer = writer
            return self._writer

    def leave(self) -> None:
        """Ends the lock and its thread. What this writer has not finished then counts as dead."""
        with self._starting:
            self._leave()
            self._writer = ""

    def is_alive(self, writer: str) -> bool:
        if writer and writer == self._writer:
            return True
        with self._read() as connection:
            return bool(connection.scalar(_IS_ALIVE, {"writer": writer, "grace": GRACE_SECONDS}))


def _lock(connector: Connector, writer: str) -> psycopg.Connection[Any]:
    session = connector.connect()
    session.autocommit = True
    # Shared, since the server may not have noticed yet that our last session is gone.
    session.execute("SELECT pg_advisory_lock_shared(('x' || %s)::bit(64)::bigint)", [writer])
    return session


def _hold(
    connector: Connector, writer: str, session: psycopg.Connection[Any], leaving: threading.Event
) -> None:
    """Takes the lock again when the connection drops, and undoes what others concluded meanwhile."""
    while not leaving.wait(_CHECK_SECONDS):
        try:
            session.execute("SELECT 1")
        except psycopg.Error:
            session.close()
            try:
                session = _lock(connector, writer)
                session.execute(_REVIVE, [writer])
            except psycopg.Error:
                session.close()
    with suppress(psycopg.Error):
        session.execute("SELECT pg_advisory_unlock_all()")  # the server ends a closed session a moment later
    session.close()


def _leave(leaving: threading.Event, holder: threading.Thread, pid: int) -> None:
    if pid == os.getpid():
        leaving.set()
        if holder is not threading.current_thread():
            holder.join(_CHECK_SECONDS)
