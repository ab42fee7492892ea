"""Sums over runs, by the hour and by the day, for each version, user and the like."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, insert, select

from workings.store.database import Database
from workings.store.schema import shortened, tallied, tallies, trace_causes, traces

PERIODS = {"hour": 3600 * 10**9, "day": 86_400 * 10**9}
RUNS = "runs"
"""The one sum that every share has."""

Sums = dict[str, float]
_KEY = ("dimension", "period", "start_ns", "environment", "value")
_SAME_ROW = [tallies.c[name] == bindparam(f"its_{name}") for name in ("owner", *_KEY)]
_SELECT_SUMS, _DELETE_SUMS = select(tallies.c.sums).where(*_SAME_ROW), delete(tallies).where(*_SAME_ROW)


@dataclass(frozen=True)
class Share:
    """What one run adds."""

    start: int
    environment: str
    groups: Mapping[str, Sequence[str]]
    """The values that it has in each dimension. The dimension "" is that of all runs."""
    sums: Mapping[str, float]
    causes: Sequence[str]
    """What it can be listed by."""


class Tally(NamedTuple):
    start: int
    environment: str
    value: str
    sums: Sums


class Tallies:
    def __init__(self, database: Database, owner: str) -> None:
        self._database, self._owner = database, owner

    def put(self, shares: Mapping[str, Share], stored_times: Mapping[str, int]) -> dict[str, Share | None]:
        """In the place of what they added before, which it gives. A trace that has gone or changed is passed over."""
        with self._database.write(self._owner) as connection:
            before = self._take_out(connection, shares)
            now = select(traces.c.id, traces.c.stored_ns).where(
                traces.c.owner == self._owner, traces.c.id.in_(shares)
            )
            current = {row.id for row in connection.execute(now) if row.stored_ns == stored_times.get(row.id)}
            after = before | {each: shares[each] for each in current}
            own = [
                ({"owner": self._owner, "trace_id": each, "start_ns": s.start}, s)
                for each, s in after.items()
            ]
            if own:
                connection.execute(
                    insert(tallied), [row | {"share": json.dumps(vars(share))} for row, share in own]
                )
            if causes := [
                row | {"cause": each} for row, share in own for each in set(map(shortened, share.causes))
            ]:
                connection.execute(insert(trace_causes), causes)
            self._change(connection, after.values(), before.values())
        return {each: before.get(each) for each in current}

    def forget(self, trace_ids: Collection[str]) -> None:
        with self._database.write(self._owner) as connection:
            self._change(connection, (), self._take_out(connection, trace_ids).values())

    def read(self, dimension: str, period: str, since: int, environment: str | None = None) -> list[Tally]:
        columns = (tallies.c[name] for name in ("start_ns", "environment", "value", "sums"))
        query = select(*columns).filter_by(owner=self._owner, dimension=dimension, period=period)
        query = query if environment is None else query.filter_by(environment=shortened(environment))
        with self._database.read() as connection:
            rows = connection.execute(query.where(tallies.c.start_ns >= since))
            return [Tally(start, place, value, json.loads(sums)) for start, place, value, sums in rows]

    def count_since(self, moment: int, cause: str | None = None) -> int:
        """Of the runs that have this cause, or else of all."""
        table = tallied if cause is None else trace_causes
        query = select(func.count()).where(table.c.owner == self._owner, table.c.start_ns >= moment)
        with self._database.read() as connection:
            query = query if cause is None else query.where(table.c.cause == shortened(cause))
            return connection.execute(query).scalar_one()

    def _take_out(self, connection: Connection, trace_ids: Collection[str]) -> dict[str, Share]:
        causes, shares = (
            delete(table).where(table.c.owner == self._owner, table.c.trace_id.in_(trace_ids))
            for table in (trace_causes, tallied)
        )
        connection.execute(causes)
        rows = connection.execute(shares.returning(tallied.c.trace_id, tallied.c.share))
        return {row.trace_id: Share(**json.loads(row.share)) for row in rows}

    def _change(self, connection: Connection, added: Iterable[Share], removed: Iterable[Share]) -> None:
        changes: dict[tuple[object, ...], Counter[str]] = defaultdict(Counter)
        for shares, apply in ((added, Counter.update), (removed, Counter.subtract)):
            for share in shares:
                for key in _rows_of(share):
                    apply(changes[key], share.sums)
        kept, emptied = [], []
        for key, change in changes.items():
            if any(change.values()):
                row = dict(zip(_KEY, key, strict=True), owner=self._owner)
                which = {f"its_{name}": value for name, value in row.items()}
                change.update(json.loads(connection.scalar(_SELECT_SUMS, which) or "{}"))
                if change[RUNS] > 0:
                    kept.append(row | {"sums": json.dumps({k: v for k, v in change.items() if v > 1e-12})})
                else:
                    emptied.append(which)
        if kept:
            connection.execute(self._database.upsert(tallies, ("sums",)), kept)
        if emptied:
            connection.execute(_DELETE_SUMS, emptied)


def _rows_of(share: Share) -> Iterator[tuple[object, ...]]:
    for period, length in PERIODS.items():
        for dimension, values in {"": [""], **share.groups}.items():
            for value in set(map(shortened, values)):
                yield dimension, period, share.start // length * length, shortened(share.environment), value
