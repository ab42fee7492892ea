"""Deletes traces with all that belongs to them."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, delete, select, update

from workings.store.blobs import Blobs
from workings.store.chores import Chores
from workings.store.conversations import Conversations
from workings.store.database import Database
from workings.store.journals import Journals
from workings.store.responses import Responses
from workings.store.schema import conversations, metadata, spans, traces
from workings.store.tallies import Tallies
from workings.store.traces import Traces

_TRACES_A_TRANSACTION = 200  # so that a run that is recording never waits for long
# Found by their column, so that a table added later cannot be forgotten here.
_OF_A_TRACE = tuple(table for table in metadata.sorted_tables if "trace_id" in table.c)
_SENT_TO_THE_MODEL = "gen_ai.input.messages"


@dataclass(frozen=True)
class Deleted:
    traces: tuple[str, ...]
    conversations: tuple[str, ...]
    """Those that had no turn left, and went too."""


class Deletion:
    def __init__(self, database: Database, blobs: Blobs, owner: str) -> None:
        self._database, self._blobs, self._owner = database, blobs, owner
        self._responses = Responses(database, blobs, owner)

    def delete(self, trace_ids: Collection[str]) -> Deleted:
        """Deletes those that exist and are not running. Call `erase` after the last batch."""
        Traces(self._database, self._blobs, self._owner).note_deaths()
        wanted = list(trace_ids)
        deleted: list[str] = []
        emptied: list[str] = []
        batch = 1 if self._database.is_short_of_room else _TRACES_A_TRANSACTION
        for first in range(0, len(wanted), batch):
            with self._database.using_reserve(), self._database.write(self._owner) as connection:
                found = self._delete_traces(connection, wanted[first : first + batch])
                newest_first = sorted(found, key=lambda row: -row.start_ns)
                since = {row.conversation_id: row.start_ns for row in newest_first if row.conversation_id}
                for conversation, start in since.items():
                    if self._delete_if_empty(connection, conversation):
                        emptied.append(conversation)
                    else:
                        self._drop_repeats(connection, conversation, start)
            deleted += (row.id for row in found)
        self._responses.forget_unused()
        self._blobs.collect()
        return Deleted(tuple(deleted), tuple(sorted(emptied)))

    def finish(self, deleted: Collection[str]) -> None:
        """Deletes what was stored for these traces after they were deleted, by work that was under way."""
        with self._database.write(self._owner) as connection:
            self._forget_resources(connection, deleted)
        self._blobs.collect()
        self.erase_soon()

    def erase_soon(self) -> None:
        """Like `erase`, but a slow rewrite is put off."""
        self._database.erase_soon()

    @property
    def can_erase(self) -> bool:
        """Not on PostgreSQL, whose files are the server's."""
        return self._database.can_erase

    def erase(self) -> bool:
        """Removes what is left of deleted rows from the database's files. False if something may be left."""
        return self._database.erase()

    def _delete_traces(self, connection: Connection, ids: list[str]) -> Sequence[Any]:
        gone = connection.execute(
            delete(traces)
            .where(traces.c.owner == self._owner, traces.c.id.in_(ids), traces.c.status != "running")
            .returning(traces.c.id, traces.c.conversation_id, traces.c.start_ns)
        ).all()
        found = [row.id for row in gone]
        self._forget_resources(connection, found)
        Tallies(self._database, self._owner).forget(found)
        Chores(self._database, self._owner).forget(found)
        for table in _OF_A_TRACE:
            connection.execute(delete(table).where(table.c.owner == self._owner, table.c.trace_id.in_(found)))
        Journals(self._database, self._blobs, self._owner).forget_with(found)
        self._blobs.release(*(f"trace:{trace_id}" for trace_id in found))
        return gone

    def _forget_resources(self, connection: Connection, trace_ids: Collection[str]) -> None:
        for later in self._responses.forget_with(trace_ids):
            self._drop_earlier_messages(connection, later)

    def _drop_repeats(self, connection: Connection, conversation: str, since: int) -> None:
        """A turn is also in its conversation's state, and in what later turns sent to the model."""
        Conversations(self._database, self._blobs, self._owner).drop_deleted_turns(conversation)
        later = select(traces.c.id).filter_by(owner=self._owner, conversation_id=conversation)
        for trace_id in connection.scalars(later.where(traces.c.start_ns > since)).all():
            self._drop_earlier_messages(connection, trace_id)

    def _drop_earlier_messages(self, connection: Connection, trace_id: str) -> None:
        """All but the last message of a turn's first model call came from the turns before."""
        these = {"owner": self._owner, "trace_id": trace_id}
        query = select(spans.c.span_id, spans.c.moved).filter_by(**these, kind="model")
        calls = {
            row.span_id: moved
            for row in connection.execute(query.order_by(spans.c.start_ns))
            if (moved := json.loads(row.moved or "{}")).get("attributes", {}).get(_SENT_TO_THE_MODEL)
        }
        earlier: set[str] | None = None
        for span_id, moved in calls.items():
            sent = moved["attributes"][_SENT_TO_THE_MODEL]
            earlier = set(sent) - {sent[-1]} if earlier is None else earlier
            sent[:] = [sha256 for sha256 in sent if sha256 not in earlier]
            connection.execute(
                update(spans).filter_by(**these, span_id=span_id).values(moved=json.dumps(moved))
            )
        if earlier:
            holder = f"trace:{trace_id}"
            still_used = "".join(filter(None, connection.scalars(select(spans.c.moved).filter_by(**these))))
            self._blobs.let_go(holder, [sha256 for sha256 in earlier if sha256 not in still_used])

    def _delete_if_empty(self, connection: Connection, conversation: str) -> bool:
        turn = select(traces.c.id).filter_by(owner=self._owner, conversation_id=conversation).limit(1)
        if connection.scalar(turn) is not None:
            return False
        connection.execute(delete(conversations).filter_by(owner=self._owner, id=conversation))
        self._blobs.release(f"conversation:{conversation}")
        return True
