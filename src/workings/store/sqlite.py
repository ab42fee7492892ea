"""The embedded database: one writer a process, any number of readers, and none open across a fork."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DBAPIError, OperationalError

from workings.errors import StoreError
from workings.store import migrations
from workings.store.database import BUSY_SECONDS, REWRITE_BYTES, Database
from workings.store.presence import FilePresence, private_lock


class SqliteDatabase(Database):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, str(folder), "sqlite")
        self.presence = FilePresence(folder / "writers")
        self._path = folder / "workings.db"
        self._engine = _sqlite_engine(self._path)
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

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        with self.read() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    def exists(self) -> bool:
        return self._path.exists()

    def migrate(self) -> None:
        if not self.exists():  # closing a descriptor would drop this process's locks on the file
            self._path.touch(mode=0o600)  # SQLite gives its other files the same mode
        # The lock also covers the first connection: SQLite does not wait its turn when it switches to WAL.
        with private_lock(self.folder / "migration.lock"), self.write() as connection:
            if not migrations.is_current(connection, self.place):
                connection.exec_driver_sql("BEGIN IMMEDIATE")  # its driver begins none before DDL
                migrations.upgrade(connection)

    def erase(self, rewrite_bytes: int = REWRITE_BYTES, wait: float = 15) -> bool:
        """Removes the last copies of deleted rows from the files. False if another user was in the way.

        Deleting zeroes a row, but its older versions are in the log, and a page that it was once moved out
        of can keep a piece. Only rewriting the database removes those, which is done up to the size given.
        """
        with self.write() as connection:
            run = connection.exec_driver_sql
            run(f"PRAGMA busy_timeout={wait * 1000:.0f}")
            try:
                if self._path.stat().st_size <= rewrite_bytes:
                    run("VACUUM")
                return not run("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
            except OperationalError as error:
                if getattr(error.orig, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
                    raise
                return False
            finally:
                run(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")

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
        connection.execute("PRAGMA journal_mode=WAL")
        # A commit survives the death of the process. Only a power cut can lose the last ones.
        connection.execute("PRAGMA synchronous=NORMAL")
        connection.execute("PRAGMA secure_delete=ON")

    return engine
