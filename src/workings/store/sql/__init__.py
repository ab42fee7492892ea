"""Read-only SQL over one owner's records. The views are defined above the store, by those who know the spans."""

import json
import math
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workings.errors import InputError, LimitError, StoreError
from workings.store.blobs import owner_folder
from workings.store.database import Database
from workings.store.schema import metadata
from workings.store.traces import Traces

DEFAULT_ROWS, MAX_ROWS = 1000, 1_000_000
DEFAULT_SECONDS, MAX_SECONDS = 10.0, 3600.0
QUERY_CHARACTERS = 100_000
_START_SECONDS = 2
_RUNNER = Path(__file__).with_name("runner.py")


@dataclass(frozen=True)
class Column:
    name: str
    sql: str
    about: str = ""


@dataclass(frozen=True)
class View:
    """In its SQL, `$table` is the owner's rows of a table, and `$attribute` and `$attributes` are functions.

    Both take a span's `attributes` and `moved`. The first also takes a key, and gives that value whole.
    """

    name: str
    about: str
    source: str
    columns: tuple[Column, ...]

    @property
    def sql(self) -> str:
        return f"""SELECT {", ".join(f'{c.sql} AS "{c.name}"' for c in self.columns)} FROM {self.source}"""


@dataclass(frozen=True)
class Result:
    columns: tuple[str, ...]
    rows: Sequence[Sequence[Any]]
    """Of text, numbers and None. Bytes are given in hex."""
    cuts: tuple[str, ...]
    """A sentence for each way in which the result is incomplete."""


class Queries:
    def __init__(self, database: Database, traces: Traces, owner: str) -> None:
        self._database, self._traces, self._owner = database, traces, owner

    def run(
        self,
        query: str,
        views: Sequence[View],
        *,
        limit: int = DEFAULT_ROWS,
        timeout: float = DEFAULT_SECONDS,
    ) -> Result:
        """Runs one statement in a process of its own, the only way to bound all of its time and memory."""
        _check(query, limit, timeout)
        self._traces.note_deaths()
        request = {
            "database": (self._database.folder / "workings.db").as_uri(),
            "blobs": str(self._database.folder / "blobs" / owner_folder(self._owner)),
            "owner": self._owner,
            "tables": list(metadata.tables),
            "views": {view.name: view.sql for view in views},
            "query": query,
            "limit": limit,
            "timeout": timeout,
        }
        reply = _ask_runner(request, timeout)
        if reply.get("failure") == "time":
            raise LimitError(f"The query was stopped after {timeout:g} s. Narrow it, or allow it more time.")
        if "failure" in reply:
            kinds = {"query": InputError, "limit": LimitError, "store": StoreError}
            raise kinds[reply["failure"]](reply["message"])
        return Result(tuple(reply["columns"]), reply["rows"], tuple(reply["cuts"]))


def _check(query: str, limit: int, timeout: float) -> None:
    if len(query) > QUERY_CHARACTERS:
        raise LimitError(f"The query is past the limit of {QUERY_CHARACTERS:,} characters.")
    if "\0" in query or query.encode(errors="replace").decode() != query:
        raise InputError("The query is not text: it holds a NUL or bytes that are not UTF-8.")
    if not 1 <= limit <= MAX_ROWS:
        raise InputError(f"The limit must be 1 to {MAX_ROWS:,} rows, not {limit}.")
    if math.isnan(timeout) or not 0 < timeout <= MAX_SECONDS:
        raise InputError(f"The timeout must be above 0 and at most {MAX_SECONDS:g} seconds, not {timeout:g}.")


def _ask_runner(request: dict[str, Any], timeout: float) -> dict[str, Any]:
    try:
        done = subprocess.run(
            [sys.executable, "-I", "-S", str(_RUNNER)],
            input=json.dumps(request).encode(),
            capture_output=True,
            timeout=timeout + _START_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return {"failure": "time"}
    except OSError as error:
        raise StoreError(f"Cannot start a process for the query: {error}") from error
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise StoreError(f"The query's process ended with status {done.returncode}. {last_words}".strip())
    reply: dict[str, Any] = json.loads(done.stdout)
    return reply
