"""A queue of work that outlasts a restart, and that any server on the store may take from."""

import functools
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from sqlalchemy import Connection, bindparam, case, delete, func, insert, literal, select, tuple_, update

from workings.store.database import Database
from workings.store.schema import chores, traces

ENDED, EARLIER = "look at the run", "look at the earlier run"
"""An agent's run that has ended or changed. Those of a backlog have a queue apart, so that new ones do not wait."""
INDEX = "index the words"
"""Any trace that has begun, ended or changed."""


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
        if ids:
            due = _in(seconds)
            rows = [
                {"owner": self._owner, "kind": kind, "id": each, "due_ns": due, "tries": 0} for each in ids
            ]
            with self._database.write(self._owner, shared=True) as connection:
                connection.execute(_adding(self._database.dialect), rows)

    def add_earlier_runs(self) -> None:
        """All of them, to be taken newest first."""
        run = traces.c
        ended = select(run.owner, literal(EARLIER), run.id, -run.start_ns, literal(0))
        ended = ended.where(run.owner == self._owner, run.kind == "agent", run.status != "running")
        with self._database.write(self._owner) as connection:
            connection.execute(delete(chores).filter_by(owner=self._owner, kind=EARLIER))
            connection.execute(insert(chores).from_select(list(chores.c), ended))

    def forget(self, ids: Collection[str]) -> None:
        """Of every kind."""
        mine = chores.c.owner == self._owner
        with self._database.write(self._owner) as connection:
            for kind in _kinds(connection):
                connection.execute(delete(chores).where(mine, chores.c.kind == kind, chores.c.id.in_(ids)))

    def count(self, *kinds: str, most: int = 10_000, of_all_owners: bool = False) -> int:
        query = select(chores.c.id).where(chores.c.kind.in_(kinds)).limit(most)
        query = query if of_all_owners else query.where(chores.c.owner == self._owner)
        with self._database.read() as connection:
            return connection.execute(select(func.count()).select_from(query.subquery())).scalar_one()

    def take(self, kind: str, most: int, seconds: float, *, own: bool = False) -> Sequence[Chore]:
        """Of every owner, the longest due first. Nobody else gets them for so long. `own` ones need not be due."""
        key = (chores.c.owner, chores.c.kind, chores.c.id)
        is_due = chores.c.owner == self._owner if own else chores.c.due_ns <= time.time_ns()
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
        same = [column == bindparam(f"its_{column.name}") for column in chores.c]
        change = delete(chores) if again_in is None else update(chores).values(due_ns=_in(again_in))
        rows = [{f"its_{name}": value for name, value in vars(chore).items()} for chore in taken]
        with self._database.write() as connection:
            connection.execute(change.where(*same), rows)


def _kinds(connection: Connection) -> Iterator[str]:
    """It skips along the index, where DISTINCT would read all of it."""
    kind = ""
    while kind := connection.scalar(select(func.min(chores.c.kind)).where(chores.c.kind > kind)) or "":
        yield kind


@functools.cache
def _adding(dialect: str) -> Any:
    statement = import_module(f"sqlalchemy.dialects.{dialect}").insert(chores)
    asked = statement.excluded.due_ns
    sooner = case((asked < chores.c.due_ns, asked), else_=chores.c.due_ns)
    return statement.on_conflict_do_update(
        index_elements=list(chores.primary_key), set_={"due_ns": sooner, "tries": 0}
    )


def _in(seconds: float) -> int:
    return time.time_ns() + int(seconds * 1e9)
