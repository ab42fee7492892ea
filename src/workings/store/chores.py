"""A queue of work that outlasts a restart, and that any server on the store may take from."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import delete, func, select, tuple_, update

from workings.store.database import Database
from workings.store.schema import chores


@dataclass(frozen=True)
class Chore:
    owner: str
    kind: str
    id: str
    due_ns: int
    tries: int
    """With this one."""


class Chores:
    def __init__(self, database: Database, owner: str) -> None:
        self._database, self._owner = database, owner

    def add(self, kind: str, ids: Collection[str], *, seconds: float = 0) -> None:
        """One that is being done at this moment is done again. One that is due sooner stays so."""
        own, due = {"owner": self._owner, "kind": kind}, _in(seconds)
        later = update(chores).filter_by(**own).where(chores.c.id.in_(ids), chores.c.due_ns > due)
        if ids:
            with self._database.write(self._owner) as connection:
                rows = [own | {"id": each, "due_ns": due, "tries": 0} for each in ids]
                connection.execute(self._database.upsert(chores, ("tries",)), rows)
                connection.execute(later.values(due_ns=due))

    def count(self, kind: str) -> int:
        with self._database.read() as connection:
            query = select(func.count()).select_from(chores).filter_by(owner=self._owner, kind=kind)
            return connection.execute(query).scalar_one()

    def take(self, kind: str, most: int, seconds: float) -> Sequence[Chore]:
        """Of every owner, the longest due first. Nobody else gets them for so long."""
        key, is_due = (chores.c.owner, chores.c.kind, chores.c.id), chores.c.due_ns <= time.time_ns()
        query = select(*key).where(is_due, chores.c.kind == kind).order_by(chores.c.due_ns).limit(most)
        with self._database.read() as connection:
            if not (due := [tuple(row) for row in connection.execute(query)]):
                return []
        taking = update(chores).where(tuple_(*key).in_(due), is_due)
        taking = taking.values(due_ns=_in(seconds), tries=chores.c.tries + 1)
        with self._database.write() as connection:
            return [Chore(*row) for row in connection.execute(taking.returning(*chores.c))]

    def finish(self, taken: Sequence[Chore], *, again_in: float | None = None) -> None:
        """One that was added again meanwhile stays as it is."""
        with self._database.write() as connection:
            for chore in taken:
                change = delete(chores) if again_in is None else update(chores).values(due_ns=_in(again_in))
                connection.execute(change.filter_by(**vars(chore)))


def _in(seconds: float) -> int:
    return time.time_ns() + int(seconds * 1e9)
