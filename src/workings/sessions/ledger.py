"""What each owner has in use at this moment, counted once for all of a server's processes."""

import os
import sqlite3
import time
from pathlib import Path
from typing import NamedTuple

_TABLES = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS allowances (owner TEXT PRIMARY KEY, remaining REAL, counted REAL);
    CREATE TABLE IF NOT EXISTS places (
        number INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT, process INTEGER, resting_since REAL
    );
    CREATE INDEX IF NOT EXISTS places_by_owner ON places (owner, resting_since);
"""


class Place(NamedTuple):
    number: int
    process: int


class Ledger:
    """Without a path it is one process's own. Use it from one thread."""

    def __init__(self, path: Path | None = None) -> None:
        self.process = 0
        self._path = path or ":memory:"
        self._connections: dict[int, sqlite3.Connection] = {}
        if path:
            self._connect().close()

    def join(self, process: int) -> None:
        """After a fork. The system may clear the file away later on."""
        self.process, _ = process, self._database

    def count_request(self, owner: str, most_a_minute: int) -> float:
        """A token bucket that holds one minute's requests. Gives the seconds to wait, or 0 if it is let in."""
        with self._begun() as database:
            now = time.monotonic()
            found = database.execute("SELECT remaining, counted FROM allowances WHERE owner = ?", [owner])
            left, then = found.fetchone() or (most_a_minute, now)
            left = min(most_a_minute, left + (now - then) * most_a_minute / 60)
            database.execute("REPLACE INTO allowances VALUES (?, ?, ?)", [owner, left - (left >= 1), now])
        return max(0.0, float(1 - left) * 60 / most_a_minute)

    def take_place(self, owner: str, limit: int | None = None) -> tuple[int | None, Place | None]:
        """Its number, or None if there is none. At the limit, the place that has rested longest gives way."""
        with self._begun() as database:
            (taken,) = database.execute("SELECT count(*) FROM places WHERE owner = ?", [owner]).fetchone()
            giving_way = None
            if limit is not None and taken >= limit:
                resting = "SELECT number, process FROM places WHERE owner = ? AND resting_since IS NOT NULL"
                if not (row := database.execute(f"{resting} ORDER BY resting_since", [owner]).fetchone()):
                    return None, None
                database.execute("DELETE FROM places WHERE number = ?", [(giving_way := Place(*row)).number])
            added = database.execute(
                "INSERT INTO places (owner, process) VALUES (?, ?)", [owner, self.process]
            )
        return added.lastrowid, giving_way

    def note_rest(self, number: int | None, since: float | None) -> None:
        self._database.execute("UPDATE places SET resting_since = ? WHERE number = ?", [since, number])

    def give_back(self, number: int | None) -> None:
        self._database.execute("DELETE FROM places WHERE number = ?", [number])

    def close(self) -> None:
        if database := self._connections.pop(os.getpid(), None):
            database.close()

    @property
    def _database(self) -> sqlite3.Connection:
        if os.getpid() not in self._connections:
            self._connections[os.getpid()] = self._connect()
        return self._connections[os.getpid()]

    def _begun(self) -> sqlite3.Connection:
        self._database.execute("BEGIN IMMEDIATE")
        return self._database

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._path, timeout=60, isolation_level=None, check_same_thread=False)
        database.executescript(_TABLES)
        return database
