"""The queries behind a list of traces, shaped so that a page costs the same in a store of any size."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Select,
    Table,
    Text,
    and_,
    exists,
    func,
    literal_column,
    or_,
    select,
    tuple_,
)

from workings.records.run import FAILED
from workings.store.database import plain
from workings.store.flags import claims_with
from workings.store.schema import shortened, trace_causes, trace_tags, traces, trials
from workings.store.words import FEW, Search

Order = Literal["newest", "oldest", "slowest", "costliest"]
_Condition = Callable[[Any], ColumnElement[bool]]

_RANKED_BY = {"slowest": "took_ns", "costliest": "cost"}
_FEW = 2500  # so many rows are quicker to fetch and sort than to look for along the order's index
_ZERO: Any = literal_column("0")  # as the partial index spells it


@dataclass(frozen=True, kw_only=True)
class Filters:
    status: str | None = None
    """`failed` stands for every way to fail."""
    model: str | None = None
    conversation_id: str | None = None
    revision: str | None = None
    tags: Sequence[str] = ()
    cause: str | None = None
    """One of those that the overview counts."""
    flagged: bool = False
    unflagged: bool = False
    """Audited, with no claim flagged."""
    since: int | None = None
    until: int | None = None
    """Not included, unlike every other bound."""
    min_cost: float | None = None
    max_cost: float | None = None
    min_seconds: float | None = None
    max_seconds: float | None = None
    text: str = ""
    """See `words.Search`."""
    trial: str | None = None
    """It is a trial of an evaluation, with this result."""
    reviewed: bool = False
    """A dismissed flag does not count for `flagged` and `unflagged`."""
    ids: Sequence[str] | None = None


class _Mark(NamedTuple):
    """A tag or a cause. A trace may have many, so they have tables of their own."""

    table: Table
    column: str
    value: str

    def is_on_the_trace(self, table: Any) -> ColumnElement[bool]:
        same = (table.c.owner == traces.c.owner, table.c.trace_id == traces.c.id)
        return and_(*same, table.c[self.column] == self.value)


def page_queries(
    connection: Connection,
    columns: Select[Any],
    owner: str,
    filters: Filters,
    order: Order,
    after: Row[Any] | None,
) -> Iterator[Select[Any]]:
    """Queries whose rows, one after another, are the list from that row on."""
    rank, filters = _RANKED_BY.get(order), _searched(connection, owner, filters)
    conditions = dict(_conditions(filters))
    marks = [] if filters.cause is None else [_Mark(trace_causes, "cause", shortened(filters.cause))]
    marks += [_Mark(trace_tags, "tag", plain(tag)) for tag in filters.tags]
    leader = _leader(connection, owner, conditions, marks, rank)
    query = columns.where(traces.c.owner == owner, *_further_conditions(owner, filters))
    start, trace_id = traces.c.start_ns, traces.c.id
    if "mark" in leader:
        first = marks[0].table.alias()
        query, marks = query.join_from(first, traces, marks[0].is_on_the_trace(first)), marks[1:]
        start, trace_id = first.c.start_ns, first.c.trace_id
    query = query.where(*(exists().where(mark.is_on_the_trace(mark.table)) for mark in marks))

    def column(name: str) -> Any:
        found = start if name == "start_ns" else traces.c[name]
        return found if name in leader else _without_index(found)

    query = query.where(*(condition(column(name)) for name, condition in conditions.items()))
    keys = [start if rank in leader else column("start_ns"), trace_id]
    place = after and (after.start_ns, after.id)
    if rank is not None:
        # Databases disagree on where nulls sort, so the runs with no figure are a second query.
        figure = after and getattr(after, rank)
        if place is None or figure is not None:
            known = query.where(column(rank).is_not(None))
            yield _ordered(known, [column(rank), *keys], place and (figure, *place))
            place = None
        if rank in conditions:
            return
        query = query.where(column(rank).is_(None))
    yield _ordered(query, keys, place, rising=order == "oldest")


def count_of(connection: Connection, owner: str, filters: Filters) -> int:
    is_only_text = replace(filters, reviewed=False, tags=tuple(filters.tags)) == Filters(text=filters.text)
    filters = _searched(connection, owner, filters)
    if is_only_text and (filters.text or filters.ids is not None):
        return FEW + 1 if filters.ids is None else len(filters.ids)
    # A column that no index has, or SQLite would read all of one that does.
    query = next(page_queries(connection, select(traces.c.name), owner, filters, "newest", None))
    return connection.execute(select(func.count()).select_from(query.limit(FEW + 1).subquery())).scalar_one()


def _searched(connection: Connection, owner: str, filters: Filters) -> Filters:
    """A search with few matches becomes their ids. With many, a walk through the traces soon meets enough."""
    if not filters.text or (found := Search(filters.text, owner).few(connection)) is None:
        return filters
    return replace(
        filters, text="", ids=[each for each in found if filters.ids is None or each in filters.ids]
    )


def _further_conditions(owner: str, filters: Filters) -> Iterator[ColumnElement[bool]]:
    dismissed = claims_with("dismissed") if filters.reviewed else _ZERO
    if filters.text:
        yield Search(filters.text, owner).matches_the_trace()
    if filters.flagged and filters.reviewed:
        yield _without_index(traces.c.flagged) > dismissed
    if filters.unflagged:
        yield or_(traces.c.flagged == 0, traces.c.flagged <= dismissed)
    if filters.trial:
        yield traces.c.id.in_(select(trials.c.trace).filter_by(owner=owner, status=plain(filters.trial)))


def _conditions(filters: Filters) -> Iterator[tuple[str, _Condition]]:
    """One for each column that has an index."""
    if filters.ids is not None:
        ids = [plain(trace_id) for trace_id in filters.ids]
        yield "id", lambda column: column.in_(ids)
    for name in ("conversation_id", "revision", "model", "status"):
        if name == "status" and filters.status == "failed":
            yield name, _has_failed
        elif (value := getattr(filters, name)) is not None:
            yield name, partial(_equal, plain(value))
    if filters.flagged:
        yield "flagged", lambda column: column > _ZERO
    took = [
        None if bound is None else round(bound * 1e9) for bound in (filters.min_seconds, filters.max_seconds)
    ]
    ranges: dict[str, Sequence[float | None]] = {
        "start_ns": [filters.since, None if filters.until is None else filters.until - 1],
        "cost": [filters.min_cost, filters.max_cost],
        "took_ns": took,
    }
    for name, (least, most) in ranges.items():
        if least is not None or most is not None:
            yield name, partial(_within, least, most)


def _equal(value: str, column: Any) -> Any:
    return column == value


def _has_failed(column: Any) -> Any:
    return column.in_([literal_column(f"'{status}'") for status in FAILED])  # as the partial index spells it


def _within(least: float | None, most: float | None, column: Any) -> ColumnElement[bool]:
    return and_(*([] if least is None else [column >= least]), *([] if most is None else [column <= most]))


def _leader(
    connection: Connection,
    owner: str,
    conditions: dict[str, _Condition],
    marks: Sequence[_Mark],
    rank: str | None,
) -> tuple[str, ...]:
    """The columns of the one index that the database is left to use.

    It is that of a filter which few rows pass, or else one that has the order. SQLite keeps no statistics
    here, so it cannot tell a rare value from a common one. A short count can.
    """
    mine = select(traces.c.id).where(traces.c.owner == owner)
    matching: dict[str, Select[Any]] = {}
    for table, name, value in marks[:1]:
        matching["mark"] = select(table.c.trace_id).filter_by(owner=owner, **{name: value})
    matching |= {name: mine.where(condition(traces.c[name])) for name, condition in conditions.items()}
    also_by_time = [name for name in matching if name not in ("id", "start_ns", *_RANKED_BY.values())]
    in_order = (rank,) if rank else ("start_ns", *also_by_time[:1])
    if any(name not in in_order for name in matching):
        for name, query in matching.items():
            if connection.scalar(query.offset(_FEW).limit(1)) is None:
                return (name, "start_ns") if name in also_by_time else (name,)
    return in_order


def _without_index(column: Any) -> Any:
    return column.concat(literal_column("''")) if isinstance(column.type, Text) else column + _ZERO


def _ordered(query: Select[Any], keys: list[Any], place: Any, rising: bool = False) -> Select[Any]:
    if place:
        query = query.where(tuple_(*keys) > place if rising else tuple_(*keys) < place)
    return query.order_by(*(key if rising else key.desc() for key in keys))
