"""Ties what the server keeps for OpenAI's API to traces, so that any process that deletes one deletes all of it."""

import json
import time
from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, exists, select, update

from workings.store.blobs import Blobs
from workings.store.database import Database, plain
from workings.store.resources import Resources
from workings.store.schema import resources

RESPONSE, KEY, CONTAINER, CURRENT = "response", "idempotency key", "container", "container file"
EARLIER = "earlier container file"  # not listed, but a citation still gives what it cited
VARIABLES = "variables of a container"  # with its id, while it has no sandbox
AUTOMATIC = "automatic container"  # a mark, with the container's id
# With its id. The parent is a hash of the conversation that it has served, without and with the last answer.
ASKED, ANSWERED = "request to a container", "answer from a container"
_USE = "use of an automatic container"  # by a trace; the parent is the container
_REPEAT = "repeat of a turn"  # by a trace; the parent is the turn's own trace
_NEVER_RAN_NS = 86_400 * 10**9
_ROW = resources.c


class Responses:
    def __init__(self, database: Database, blobs: Blobs, owner: str) -> None:
        self._database, self._blobs, self._owner = database, blobs, owner

    def note_run(self, trace_id: str, automatic_container: str | None, repeats: Collection[str]) -> None:
        """`repeats` are the traces of the earlier turns that its model is sent."""
        links = [(_REPEAT, earlier) for earlier in repeats]
        links += [(_USE, automatic_container)] if automatic_container else []
        put = Resources(self._database, self._blobs, self._owner).put
        with self._database.write(self._owner):
            for kind, parent in links:
                put(kind, f"{parent}:{trace_id}", {}, parent=parent, trace_id=trace_id)

    def forget_with(self, trace_ids: Collection[str]) -> set[str]:
        """After these traces were deleted. Gives the later traces that repeat them."""
        with self._database.write(self._owner) as connection:
            theirs = self._delete(connection, _ROW.trace_id.in_(trace_ids))
            for container in {row.parent for row in theirs if row.kind == _USE}:
                self._delete(connection, _ROW.kind == VARIABLES, _ROW.id == container)
                uses = select(_ROW.id).filter_by(owner=self._owner, kind=_USE, parent=container)
                if connection.scalar(uses.limit(1)) is None:
                    self.delete_container(container)
            repeats = self._delete(connection, _ROW.kind == _REPEAT, _ROW.parent.in_(trace_ids))
            later = {row.trace_id for row in repeats}
            for trace_id in later:
                key = {"owner": self._owner, "kind": RESPONSE, "trace_id": trace_id}
                data = connection.scalar(select(_ROW.data).filter_by(**key))
                if data and "_context" in (response := json.loads(data)):
                    drop_turns(response["_context"], trace_ids)
                    connection.execute(update(resources).filter_by(**key).values(data=json.dumps(response)))
        return later

    def forget_unused(self) -> None:
        """What was kept for a run that never got a trace, as when its server was killed."""
        old = (_ROW.trace_id.is_(None), _ROW.created_ns < time.time_ns() - _NEVER_RAN_NS)
        use = resources.alias().c
        used = exists().where(use.owner == _ROW.owner, use.kind == _USE, use.parent == _ROW.id)
        unused = select(_ROW.id).filter_by(owner=self._owner, kind=AUTOMATIC).where(*old, ~used)
        with self._database.using_reserve(), self._database.write(self._owner) as connection:
            self._delete(connection, _ROW.kind.in_((RESPONSE, KEY)), *old)
            for container in connection.scalars(unused).all():
                self.delete_container(container)

    def delete_container(self, container_id: str) -> None:
        """With its files. `Blobs.collect` then frees their content."""
        name = plain(container_id)
        with self._database.using_reserve(), self._database.write(self._owner) as connection:
            own = (CONTAINER, AUTOMATIC, VARIABLES, ASKED, ANSWERED)
            self._delete(connection, _ROW.kind.in_(own), _ROW.id == name)
            self._delete(connection, _ROW.kind.in_((CURRENT, EARLIER, _USE)), _ROW.parent == name)

    def _delete(self, connection: Connection, *which: ColumnElement[bool]) -> list[Any]:
        these = delete(resources).where(_ROW.owner == self._owner, *which)
        rows = list(connection.execute(these.returning(_ROW.kind, _ROW.id, _ROW.parent, _ROW.trace_id)))
        for row in rows:
            if row.kind not in (_USE, _REPEAT):
                self._blobs.release(Resources.holder(row.kind, row.id))
        return rows


def drop_turns(context: dict[str, Any], trace_ids: Collection[str]) -> None:
    """Takes these traces' turns out of what a follow-up goes on from."""
    state = context["conversation"]
    turns = [turn for turn in state["turns"] if set(turn.get("traces", ())).isdisjoint(trace_ids)]
    if turns[-1:] != state["turns"][-1:]:
        state["waiting_for"] = None
    if turns != state["turns"]:
        # Those turns described files. The ones that remain count as new, and are described again.
        state |= {"turns": turns, "files": {}, "tables": []}
