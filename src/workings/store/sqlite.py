"""The embedded database: one writer a process, any number of readers, and none open across a fork."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event
from sqlalchemy.exc import DBAPIError, OperationalError

from workings.errors import StoreError
from workings.store import migrations
from workings.store.database import BUSY_SECONDS, Database
from workings.store.presence import FilePresence, private_lock
from workings.store.reserve import Reserve, size_of

_QUICK_REWRITE_BYTES = 32 << 20
_QUICK_WAIT_SECONDS = 0.1
_PUT_OFF_SECONDS = 86_400
_WRITES_A_TOP_UP = 16
# Until then, the full-text index keeps a deleted row's words.
_MERGE_THE_INDEX = "INSERT INTO trace_words_index (trace_words_index) VALUES ('optimize')"


class SqliteDatabase(Database):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, str(folder), "sqlite")
        self.presence = FilePresence(folder / "writers")
        self._path = folder / "workings.db"
        self._engine = _sqlite_engine(self._path)
        self._bare_reader = create_engine(
            "sqlite://", creator=self._connect_to_read, poolclass=NullPool, hide_parameters=True
        )
        self._reserve = Reserve(self._path)
        self._put_off = folder / "unerased"
        self._writes = 0
        self._is_migrated = True
        self._uses_reserve = False
        self._writer: Connection | None = None
        self._writing = False
        self._write_lock = threading.RLock()
        self._readers = 0
        self._pausing = False
        self._readers_changed = threading.Condition()

    @contextmanager
    def write(self, owner: str = "", *, shared: bool = False) -> Iterator[Connection]:
        with self._write_lock:
            if self._writing and self._writer is not None:
                yield self._writer
                return
            try:
                if not self._is_migrated:
                    self._upgrade()
                self._writing = True
                self._writer = self._writer or self._engine.connect()
                yield self._writer
                self._writer.commit()
                if self._writes % _WRITES_A_TOP_UP == 0 and not self._uses_reserve:
                    self._reserve.top_up()
                self._writes += 1
            except BaseException as error:
                self._close_writer()  # which rolls back, whatever state an interrupt left it in
                if isinstance(error, DBAPIError | OSError):
                    raise self._failure(error) from error
                raise
            finally:
                self._writing = False

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._readers_changed:
            self._readers_changed.wait_for(lambda: not self._pausing)
            self._readers += 1
        try:
            with self._reader() as connection:
                yield connection
        except DBAPIError as error:
            raise self._failure(error) from error
        finally:
            with self._readers_changed:
                self._readers -= 1
                self._readers_changed.notify_all()

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        with self.read() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    def exists(self) -> bool:
        return self._path.exists()

    def migrate(self) -> None:
        try:
            self._upgrade()
        except (OSError, DBAPIError) as error:
            # On a disk that is full or read-only it can still be read, and the next write tries again.
            with suppress(StoreError), self.read() as connection:
                if migrations.is_readable(connection, self.place):
                    self._is_migrated = False
                    return
            if isinstance(error, OSError):
                raise
            raise self._failure(error) from error

    def _upgrade(self) -> None:
        if not self.exists():  # closing a descriptor would drop this process's locks on the file
            self._path.touch(mode=0o600)  # SQLite gives its other files the same mode
        # The lock also covers the first connection: SQLite does not wait its turn when it switches to WAL.
        with private_lock(self.folder / "migration.lock"), self._engine.begin() as connection:
            if not migrations.is_current(connection, self.place):
                connection.exec_driver_sql("BEGIN IMMEDIATE")  # its driver begins none before DDL
                migrations.upgrade(connection)
        self._is_migrated = True

    def _reader(self) -> Connection:
        try:
            return self._engine.connect()
        except OperationalError:
            return self._bare_reader.connect()

    def _connect_to_read(self) -> sqlite3.Connection:
        return sqlite3.connect(reading_uri(self._path), uri=True)

    def erase(self, wait: float = 15) -> bool:
        """Removes the last copies of deleted rows from the files. False if it lacked its turn or the room.

        Deleting zeroes a row, but its older versions are in the log, and a page that it was once moved out
        of can keep a piece. Only rewriting the database removes those.
        """
        with self.using_reserve():
            rewritten = self._tidy(wait, _MERGE_THE_INDEX) and self._tidy(
                wait, "PRAGMA auto_vacuum=FULL", "VACUUM"
            )
            erased = self._tidy(wait if rewritten else _QUICK_WAIT_SECONDS) and rewritten
        with suppress(OSError):
            self._put_off.unlink() if erased else self._put_off.touch(0o600, exist_ok=False)
        return erased

    def erase_soon(self) -> None:
        if size_of(self._path) <= _QUICK_REWRITE_BYTES:
            self.erase(_QUICK_WAIT_SECONDS)
        else:
            self._tidy(_QUICK_WAIT_SECONDS)
            with suppress(OSError):
                self._put_off.touch(0o600, exist_ok=False)

    def erase_if_due(self) -> None:
        with suppress(OSError):
            if time.time() - self._put_off.stat().st_mtime > _PUT_OFF_SECONDS:
                self._put_off.touch()  # so that other processes leave it to this one
                self.erase()

    def _tidy(self, wait: float, *statements: str) -> bool:
        """Runs them, or with none empties the log. False if another user or a full disk was in the way."""
        with self.write() as connection:
            run = connection.exec_driver_sql
            patience = run("PRAGMA busy_timeout").scalar()
            run(f"PRAGMA busy_timeout={wait * 1000:.0f}")
            try:
                for statement in statements:
                    run(statement)
                return bool(statements) or not run("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
            except OperationalError as error:
                code = getattr(error.orig, "sqlite_errorcode", None)
                if code not in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL):
                    raise
                return False
            finally:
                run(f"PRAGMA busy_timeout={patience}")

    @property
    def is_short_of_room(self) -> bool:
        return self._reserve.is_needed

    @contextmanager
    def using_reserve(self) -> Iterator[None]:
        with self._write_lock:
            if self._writing or self._uses_reserve or not self.is_short_of_room:
                yield
                return
            self._uses_reserve = True
            self._reserve.give_up()
            try:
                yield
            finally:
                with suppress(StoreError):
                    self._tidy(_QUICK_WAIT_SECONDS)
                self._uses_reserve = False
                self._reserve.top_up(share=1)

    def check(self) -> None:
        super().check()
        if not os.access(self._path, os.W_OK):
            raise StoreError(f"The store in {self.folder} is read-only.")
        if self._reserve.is_all_that_is_left:
            raise StoreError(f"The disk of the store in {self.folder} is full.")

    def pause(self) -> None:
        """Waits for every user, closes every connection, and keeps all out until `resume`.

        A child inherits SQLite's notes on the locks that it holds, but not the locks. Even a new connection
        would trust those notes, so the only safe fork is one with no connection open.
        """
        self._write_lock.acquire()
        self._readers_changed.acquire()
        self._pausing = True
        self._readers_changed.wait_for(lambda: not self._readers, BUSY_SECONDS)
        self._close_writer()
        self._engine.dispose()

    def resume(self, *, in_child: bool = False) -> None:
        self._pausing = False
        self._readers_changed.notify_all()
        self._readers_changed.release()
        self._write_lock.release()

    def close(self) -> None:
        self.pause()
        self.resume()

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


def reading_uri(path: Path) -> str:
    """A reader needs an index beside the database. Where none can be made, nobody is writing either."""
    uri = f"{path.as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.OperationalError:
        if not size_of(Path(f"{path}-wal")):  # or its rows would be missed
            return f"{uri}&immutable=1"
    return uri


def _sqlite_engine(path: Path) -> Engine:
    # IMMEDIATE takes the write lock at the start, where SQLite can wait for it instead of failing.
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": BUSY_SECONDS, "isolation_level": "IMMEDIATE"},
        max_overflow=-1,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        if not (size := size_of(path)):
            connection.execute("PRAGMA auto_vacuum=FULL")  # a deletion gives its room back at once
        # A writer must outwait a rewrite, which takes longer the more there is.
        connection.execute(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000 * (1 + (size >> 29))}")
        connection.execute("PRAGMA journal_mode=WAL")
        # A commit survives the death of the process. Only a power cut can lose the last ones.
        connection.execute("PRAGMA synchronous=NORMAL")
        connection.execute("PRAGMA secure_delete=ON")

    return engine
