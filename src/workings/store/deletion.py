"""Deletes traces with all that belongs to them."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, delete, select

from workings.store.blobs import Blobs
from workings.store.database import Database
from workings.store.journals import Journals
from workings.store.schema import conversations, metadata, traces
from workings.store.traces import Traces

_TRACES_A_TRANSACTION = 200  # so that a run that is recording never waits for long
# Found by their column, so that a table added later cannot be forgotten here.
_OF_A_TRACE = tuple(table for table in metadata.sorted_tables if "trace_id" in table.c)


@dataclass(frozen=True)
class Deleted:
    traces: tuple[str, ...]
    conversations: tuple[str, ...]
    """Those that had no turn left, and went too."""
    unfinished_conversations: tuple[str, ...]
    """Those that lost a turn and have others. Their state and their later turns repeat its text."""


class Deletion:
    def __init__(self, database: Database, blobs: Blobs, owner: str) -> None:
        self._database, self._blobs, self._owner = database, blobs, owner

    def delete(self, trace_ids: Collection[str]) -> Deleted:
        """Deletes those that exist and are not running. Call `erase` after the last batch."""
        Traces(self._database, self._blobs, self._owner).note_deaths()
        wanted = list(trace_ids)
        deleted: list[str] = []
        has_turns: dict[str, bool] = {}
        for first in range(0, len(wanted), _TRACES_A_TRANSACTION):
            with self._database.write(self._owner) as connection:
                found = self._delete_traces(connection, wanted[first : first + _TRACES_A_TRANSACTION])
                for conversation in filter(None, set(found.values())):
                    has_turns[conversation] = not self._delete_if_empty(connection, conversation)
            deleted += found
        self._blobs.collect()
        return Deleted(
            tuple(deleted),
            tuple(sorted(name for name in has_turns if not has_turns[name])),
            tuple(sorted(filter(has_turns.get, has_turns))),
        )

    @property
    def can_erase(self) -> bool:
        """Not on PostgreSQL, whose files are the server's."""
        return self._database.can_erase

    def erase(self) -> bool:
        """Removes what is left of deleted rows from the database's files. False if something may be left."""
        return self._database.erase()

    def _delete_traces(self, connection: Connection, ids: list[str]) -> dict[str, str | None]:
        """Gives the conversation of each trace that was deleted."""
        gone = connection.execute(
            delete(traces)
            .where(traces.c.owner == self._owner, traces.c.id.in_(ids), traces.c.status != "running")
            .returning(traces.c.id, traces.c.conversation_id)
        )
        found = {row.id: row.conversation_id for row in gone}
        for table in _OF_A_TRACE:
            connection.execute(delete(table).where(table.c.owner == self._owner, table.c.trace_id.in_(found)))
        Journals(self._database, self._blobs, self._owner).forget_with(list(found))
        self._blobs.release(*(f"trace:{trace_id}" for trace_id in found))
        return found

    def _delete_if_empty(self, connection: Connection, conversation: str) -> bool:
        turn = select(traces.c.id).filter_by(owner=self._owner, conversation_id=conversation).limit(1)
        if connection.scalar(turn) is not None:
            return False
        connection.execute(delete(conversations).filter_by(owner=self._owner, id=conversation))
        self._blobs.release(f"conversation:{conversation}")
        return True
