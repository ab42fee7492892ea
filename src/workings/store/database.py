"""Connections: one writer a process, any number of readers, and none open across a fork."""

import atexit
import os
import re
import sqlite3
import threading
import weakref
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Insert, Table, create_engine, event
from sqlalchemy.exc import DBAPIError, OperationalError

from workings.errors import StoreError
from workings.store import migrations
from workings.store.presence import Presence, private_lock

_BUSY_SECONDS = 60
_REWRITE_BYTES = 1 << 30  # rewriting more could keep other writers waiting past their patience
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def plain(text: str) -> str:
    """Text for a column that is searched or listed. Databases refuse NUL and lone surrogates there."""
    return text if text.isprintable() else _UNSTORABLE.sub("\ufffd", text)


def plain_row(row: Mapping[str, Any]) -> dict[str, Any]:
    return {name: plain(value) if isinstance(value, str) else value for name, value in row.items()}


class Database:
    def __init__(self, folder: Path, engine: Engine) -> None:
        self.folder = folder
        self.presence = Presence(folder / "writers")
        self._engine = engine
        self._writer: Connection | None = None
        self._writing = False
        self._write_lock = threading.RLock()
        self._readers = 0
        self._pausing = False
        self._readers_changed = threading.Condition()
        self._upserts: dict[tuple[str, tuple[str, ...]], Insert] = {}

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction. Inside another on the same thread, it is part of that one."""
        with self._write_lock:
            if self._writing and self._writer is not None:
                yield self._writer
                return
            try:
                self._writing = True
                self._writer = self._writer or self._engine.connect()
                yield self._writer
                self._writer.commit()
            except BaseException as error:
                self._close_writer()  # which rolls back, whatever state an interrupt left it in
                if isinstance(error, DBAPIError | OSError):
                    raise self._failure(error) from error
                raise
            finally:
                self._writing = False

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection that never waits for a writer. Do not read or write again while holding it."""
        with self._readers_changed:
            self._readers_changed.wait_for(lambda: not self._pausing)
            self._readers += 1
        try:
            with self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            raise self._failure(error) from error
        finally:
            with self._readers_changed:
                self._readers -= 1
                self._readers_changed.notify_all()

    def upsert(self, table: Table, update: tuple[str, ...] = ()) -> Insert:
        """An insert that, where the row exists, sets only these columns."""
        if (table.name, update) not in self._upserts:
            # SQLite and PostgreSQL spell this alike, but each dialect has its own class for it.
            insert: Any = import_module(f"sqlalchemy.dialects.{self._engine.dialect.name}").insert(table)
            changes = {name: insert.excluded[name] for name in update}
            self._upserts[table.name, update] = (
                insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)
                if changes
                else insert.on_conflict_do_nothing()
            )
        return self._upserts[table.name, update]

    def migrate(self) -> None:
        # The lock also covers the first connection: SQLite does not wait its turn when it switches to WAL.
        with private_lock(self.folder / "migration.lock"), self.write() as connection:
            if not migrations.is_current(connection):
                if connection.dialect.name == "sqlite":
                    connection.exec_driver_sql("BEGIN IMMEDIATE")  # its driver begins none before DDL
                migrations.upgrade(connection)

    def erase(self, rewrite_bytes: int = _REWRITE_BYTES, wait: float = 15) -> bool:
        """Removes the last copies of deleted rows from the files. False if another user was in the way.

        Deleting zeroes a row, but its older versions are in the log, and a page that it was once moved out
        of can keep a piece. Only rewriting the database removes those, which is done up to the size given.
        """
        with self.write() as connection:
            run = connection.exec_driver_sql
            run(f"PRAGMA busy_timeout={wait * 1000:.0f}")
            try:
                if (self.folder / "workings.db").stat().st_size <= rewrite_bytes:
                    run("VACUUM")
                return not run("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
            except OperationalError as error:
                if getattr(error.orig, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
                    raise
                return False
            finally:
                run(f"PRAGMA busy_timeout={_BUSY_SECONDS * 1000}")

    def pause(self) -> None:
        """Waits for every user, closes every connection, and keeps all out until `resume`."""
        self._write_lock.acquire()
        self._readers_changed.acquire()
        self._pausing = True
        self._readers_changed.wait_for(lambda: not self._readers, _BUSY_SECONDS)
        self._close_writer()
        self._engine.dispose()

    def resume(self) -> None:
        self._pausing = False
        self._readers_changed.notify_all()
        self._readers_changed.release()
        self._write_lock.release()

    def _close_writer(self) -> None:
        writer, self._writer = self._writer, None
        if writer is not None:
            writer.close()

    def _failure(self, error: DBAPIError | OSError) -> StoreError:
        cause = error.orig if isinstance(error, DBAPIError) else error
        return StoreError(f"Cannot use the store in {self.folder}: {cause}")

    def __del__(self) -> None:
        self._close_writer()
        self._engine.dispose()


_open: weakref.WeakValueDictionary[Path, Database] = weakref.WeakValueDictionary()
_recent: deque[Database] = deque(maxlen=2)  # stay open between one short-lived user and the next
_paused: list[Database] = []
_opening = threading.RLock()


def open_database(folder: Path) -> Database:
    """This process's one Database for the folder."""
    path = folder / "workings.db"
    with _opening:
        try:
            database = _open.get(folder)
            if database is None or not path.exists():
                folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                folder.mkdir(mode=0o700, exist_ok=True)
                if not path.exists():  # closing a descriptor would drop this process's locks on the file
                    path.touch(mode=0o600)  # SQLite gives its other files the same mode
                database = Database(folder, _sqlite_engine(path))
                database.migrate()
                _open[folder] = database
                _recent.append(database)
        except OSError as error:
            raise StoreError(
                f"Cannot keep data in {folder}: {error.strerror or error}. "
                "Set WORKINGS_HOME to a folder that you can write to."
            ) from error
        return database


def _sqlite_engine(path: Path) -> Engine:
    # IMMEDIATE takes the write lock at the start, where SQLite can wait for it instead of failing.
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": _BUSY_SECONDS, "isolation_level": "IMMEDIATE"},
        max_overflow=-1,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.execute("PRAGMA journal_mode=WAL")
        # A commit survives the death of the process. Only a power cut can lose the last ones.
        connection.execute("PRAGMA synchronous=NORMAL")
        connection.execute("PRAGMA secure_delete=ON")

    return engine


def _pause_all() -> None:
    # A child inherits SQLite's notes on the locks that it holds, but not the locks. Even a new connection
    # would trust those notes, so the only safe fork is one with no connection open.
    _opening.acquire()
    for database in list(_open.values()):
        _paused.append(database)
        database.pause()


def _resume_all() -> None:
    while _paused:
        _paused.pop().resume()
    _opening.release()


@atexit.register
def _close_all() -> None:
    """Closes connections while their driver still works. A later exit handler may open them again."""
    _pause_all()
    _resume_all()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_pause_all, after_in_parent=_resume_all, after_in_child=_resume_all)
