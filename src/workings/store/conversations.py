"""Conversations: the agent's working state. It is private, so it is never redacted and never exported."""

import json
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from workings.errors import InputError, NotFoundError
from workings.store.blobs import Blobs
from workings.store.database import Database, plain
from workings.store.references import find
from workings.store.schema import conversations

_TITLE_CHARACTERS = 200


@dataclass(frozen=True)
class ConversationSummary:
    id: str
    title: str
    updated: int
    """Nanoseconds since 1970."""


@dataclass(frozen=True)
class SavedConversation(ConversationSummary):
    state: Any
    blobs: tuple[str, ...]


class Conversations:
    def __init__(self, database: Database, blobs: Blobs, owner: str) -> None:
        self._database = database
        self._blobs = blobs
        self._owner = owner

    def save(self, conversation_id: str, state: Any, *, title: str = "", blobs: Collection[str] = ()) -> None:
        """Replaces the state, which is JSON data. `blobs` are the hashes of its files, already stored.

        With no title, it keeps the one that it has.
        """
        if not conversation_id or not conversation_id.isprintable() or conversation_id == "last":
            raise InputError(f"{conversation_id!r} cannot be the id of a conversation.")
        try:
            text = json.dumps(state, separators=(",", ":"))
        except (TypeError, ValueError) as error:
            raise InputError(f"The state of a conversation must be JSON data: {error}") from error
        for sha256 in blobs:
            if not self._blobs.has(sha256):
                raise NotFoundError(f"The conversation needs content that is not stored: {sha256!r:.80}.")
        changes = {"state": text, "updated_ns": time.time_ns()}
        if title:
            changes["title"] = plain(title[:_TITLE_CHARACTERS])
        row = {"owner": self._owner, "id": conversation_id, "title": ""} | changes
        with self._database.write(self._owner) as connection:
            connection.execute(self._database.upsert(conversations, tuple(changes)), row)
            self._blobs.release(f"conversation:{conversation_id}", but=set(blobs))

    def load(self, reference: str) -> SavedConversation:
        """The conversation named by its id, the start of its id, or `last`."""
        row = find(self._database, self._owner, reference, conversations.c.updated_ns, "conversation")
        held = tuple(sorted(self._blobs.held_by(f"conversation:{row.id}")))
        return SavedConversation(row.id, row.title, row.updated_ns, json.loads(row.state), held)

    def list(self, limit: int | None = 50) -> Sequence[ConversationSummary]:
        """The most recently saved first."""
        columns = conversations.c
        query = select(columns.id, columns.title, columns.updated_ns).filter_by(owner=self._owner)
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(columns.updated_ns.desc()).limit(limit))
            return [ConversationSummary(*row) for row in rows]
