"""Spans, and the one-row summaries that lists of traces are read from."""

import json
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from functools import cache
from typing import Any

from sqlalchemy import Row, bindparam, delete, func, select, update

from workings.errors import InputError, NotFoundError, StoreError
from workings.store.blobs import Blobs
from workings.store.chores import ENDED, INDEX, Chores
from workings.store.database import Database, plain
from workings.store.listing import Filters, Order, count_of, page_queries
from workings.store.packing import Packed, StoredItems, unpack
from workings.store.references import find
from workings.store.schema import spans, trace_tags, traces

_COLUMN_OF = {"start": "start_ns", "end": "end_ns"}
_SPAN_FIELDS = ("trace_id", "span_id", "parent_id", "name", "kind", "status", "start", "end")
_SPAN_CHANGES = ("status", "end_ns", "attributes", "events", "moved")
_UPDATE_SUMMARY = update(traces).where(traces.c.owner == bindparam("who"), traces.c.id == bindparam("which"))
_CHANGE_NOTHING = _UPDATE_SUMMARY.values(steps=traces.c.steps)  # a write, so no deletion can follow it unseen
_NEXT_MODEL = select(func.min(traces.c.model)).where(
    traces.c.owner == bindparam("who"), traces.c.model > bindparam("last")
)
_TURNS_BEFORE = (
    select(traces.c.id)
    .where(traces.c.owner == bindparam("who"), traces.c.conversation_id == bindparam("which"))
    .where(traces.c.start_ns < bindparam("start"))
    .order_by(traces.c.start_ns, traces.c.id)
)
_TAGS_A_QUERY = 500
_NOBODY = "0" * 16  # a writer that is never alive


@dataclass(frozen=True)
class TraceSummary:
    """Times are nanoseconds since 1970."""

    id: str
    name: str
    kind: str
    status: str
    start: int
    end: int | None
    question: str
    """Its beginning."""
    model: str | None
    conversation_id: str | None
    revision: str | None
    steps: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    claims: int | None
    """None when the run was not audited."""
    flagged: int | None
    tags: tuple[str, ...]

    @property
    def seconds(self) -> float | None:
        """None while it runs, and for an imported run whose record has no times."""
        return None if self.end in (None, self.start) else ((self.end or 0) - self.start) / 1e9

    @property
    def has_usage(self) -> bool:
        """False for an imported run whose record has no token counts."""
        return bool(self.input_tokens or self.output_tokens) or self.cost is not None


_SUMMARY_FIELDS = tuple(field.name for field in fields(TraceSummary) if field.name != "tags")
_SELECT_SUMMARY = select(*(traces.c[_COLUMN_OF.get(name, name)].label(name) for name in _SUMMARY_FIELDS))


class Traces:
    """One owner's traces, as plain rows. `workings.trace` turns them into records."""

    def __init__(self, database: Database, blobs: Blobs, owner: str) -> None:
        self._database = database
        self._blobs = blobs
        self._owner = owner
        self._chores = Chores(database, owner)

    def save_span(
        self,
        span: Mapping[str, Any],
        summary: Mapping[str, Any],
        *,
        repeating: Collection[str] = (),
        blobs: Collection[str] = (),
        stored: StoredItems | None = None,
    ) -> None:
        """Stores or replaces a span, and sets these fields of its trace's summary, in one transaction.

        A root comes first, and brings the summary's name, kind, status, start and question. `repeating`
        names the list attributes whose items are stored once; `blobs` are the files that the span needs.
        `stored` is kept by the caller from span to span, and spares the items that are there already.
        """
        stored = {} if stored is None else stored
        try:
            self._database.despite_a_drop(lambda: self._save_span(span, summary, repeating, blobs, stored))
        except StoreError:
            if span["parent_id"] is None and span["end"] is not None:
                self._database.unended.add((self._owner, span["trace_id"]))
                self._give_up_unended()
            raise

    def _save_span(
        self,
        span: Mapping[str, Any],
        summary: Mapping[str, Any],
        repeating: Collection[str],
        blobs: Collection[str],
        stored: StoredItems,
    ) -> None:
        if span["parent_id"] is None:
            stored.clear()  # it may have been taken for dead, and deleted
        packed = Packed(span["attributes"], span["events"], repeating, stored)
        row = _columns({name: span[name] for name in _SPAN_FIELDS}) | packed.columns | {"owner": self._owner}
        staged = self._blobs.stage(f"trace:{span['trace_id']}", packed.contents)
        with self._database.write(self._owner, shared=True) as connection:
            if span["parent_id"] is None:
                self._save_root(span["trace_id"], summary)
            elif not self._update_summary(span["trace_id"], summary):
                self._blobs.release(f"trace:{span['trace_id']}")
                return  # it outlived its root, and the trace was deleted in between
            connection.execute(self._database.upsert(spans, _SPAN_CHANGES), row)
            if packed.contents or blobs:
                self._blobs.hold(f"trace:{span['trace_id']}", {*packed.contents, *blobs}, staged)
        stored |= packed.items

    def _update_summary(self, trace_id: str, summary: Mapping[str, Any]) -> bool:
        """Gives whether the trace is there."""
        which = {"who": self._owner, "which": trace_id}
        with self._database.write(self._owner, shared=True) as connection:
            statement = _UPDATE_SUMMARY if summary else _CHANGE_NOTHING
            return bool(connection.execute(statement, _columns(summary) | which).rowcount)

    def _save_root(self, trace_id: str, summary: Mapping[str, Any]) -> None:
        changes = _columns(summary)
        tags = changes.pop("tags", ())
        if changes.get("end_ns") is not None:
            changes["took_ns"] = changes["end_ns"] - changes["start_ns"] or None
        with self._database.write(self._owner, shared=True) as connection:
            row = {"owner": self._owner, "id": trace_id, "writer": self._database.presence.writer()}
            first = {"stored_ns": time.time_ns()}
            connection.execute(self._database.upsert(traces, tuple(changes)), row | first | changes)
            if tags:
                shared = {"owner": self._owner, "trace_id": trace_id, "start_ns": summary["start"]}
                rows = [shared | {"tag": plain(tag)} for tag in tags]
                connection.execute(self._database.upsert(trace_tags), rows)
            self._chores.add(INDEX, [trace_id], seconds=5)  # by then most have ended, and are read once
            if summary["kind"] == "agent" and summary["status"] != "running":
                # An exporter's next request may bring more of it.
                self._chores.add(ENDED, [trace_id], seconds=1)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """What is saved inside is stored together or not at all."""
        with self._database.write(self._owner):
            yield

    def make_way(self, trace_id: str) -> None:
        """Inside the transaction that stores it anew. Its grades, reviews and all else that names it stay."""
        with self._database.write(self._owner) as connection:
            connection.execute(delete(traces).filter_by(owner=self._owner, id=trace_id))
            for table in (spans, trace_tags):
                connection.execute(delete(table).filter_by(owner=self._owner, trace_id=trace_id))
            self._blobs.release(f"trace:{trace_id}")

    def has(self, trace_id: str) -> bool:
        query = select(traces.c.id).filter_by(owner=self._owner, id=plain(trace_id))
        with self._database.read() as connection:
            return connection.scalar(query) is not None

    def stored_times(self, trace_ids: Collection[str]) -> dict[str, int]:
        """Of those that are there. A trace that is made anew gets a new one."""
        query = select(traces.c.id, traces.c.stored_ns).where(
            traces.c.owner == self._owner, traces.c.id.in_(trace_ids)
        )
        with self._database.read() as connection:
            return {row.id: row.stored_ns for row in connection.execute(query)}

    def missing(self, trace_ids: Collection[str]) -> set[str]:
        return set(trace_ids).difference(self.stored_times(trace_ids) if trace_ids else ())

    def get(self, trace_id: str, without: Collection[str] = ()) -> list[dict[str, Any]]:
        """A trace's spans, in the order that they started. `without` names repeating attributes to leave out."""
        with self._database.read() as connection:
            writer = connection.scalar(
                select(traces.c.writer).filter_by(owner=self._owner, id=plain(trace_id))
            )
        if writer is None:
            raise NotFoundError(f"There is no trace {trace_id!r:.80}.")
        # Asked before the spans are read: a writer that ends in between has finished them, and did not die.
        alive = self._database.presence.is_alive(writer)
        query = select(spans).filter_by(owner=self._owner, trace_id=trace_id)
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(spans.c.start_ns, spans.c.span_id)).mappings().all()
        held = cache(lambda: {} if without else self._blobs.held_by(f"trace:{trace_id}"))
        load = cache(lambda sha256: json.loads(held().get(sha256) or self._blobs.read(sha256)))
        return [
            {name: row[_COLUMN_OF.get(name, name)] for name in _SPAN_FIELDS}
            | unpack(row["attributes"], row["events"], row["moved"], load, without)
            | ({"status": "died"} if row["end_ns"] is None and not alive else {})
            for row in rows
        ]

    def resolve(self, reference: str) -> str:
        """The id of the trace named by its id, the start of its id, or `last`."""
        return str(self._find(reference).id)

    def summary(self, reference: str) -> TraceSummary:
        dead = self.note_deaths()
        row = self._find(reference)
        values = {name: getattr(row, _COLUMN_OF.get(name, name)) for name in _SUMMARY_FIELDS}
        return _summary(values, self._tags([row.id])[row.id], dead)

    def list(
        self, *, order: Order = "newest", after: str | None = None, limit: int | None = 50, **filters: Any
    ) -> Sequence[TraceSummary]:
        """Summaries that pass all of these `Filters`. `after` is the last id of the page before."""
        if limit is not None and limit < 1:
            raise InputError(f"The limit must be 1 or more, not {limit}.")
        dead = self.note_deaths()
        previous = None if after is None else self._find(after)
        rows: list[Row[Any]] = []
        with self._database.read() as connection:
            wanted = Filters(**filters)
            for query in page_queries(connection, _SELECT_SUMMARY, self._owner, wanted, order, previous):
                rows += connection.execute(query.limit(limit and limit - len(rows)))
                if len(rows) == limit:
                    break
        tags_of = self._tags([row.id for row in rows])
        return [_summary(row._asdict(), tags_of[row.id], dead) for row in rows]

    def count(self, **filters: Any) -> int:
        """Of those that pass, up to one more than `words.FEW`."""
        with self._database.read() as connection:
            return count_of(connection, self._owner, Filters(**filters))

    def turns_before(self, conversation_id: str, start: int) -> Sequence[str]:
        """Their ids, oldest first."""
        with self._database.read() as connection:
            return connection.scalars(
                _TURNS_BEFORE, {"who": self._owner, "which": plain(conversation_id), "start": start}
            ).all()

    def models(self, most: int = 100) -> Sequence[str]:
        """Those that have a trace, by name. It skips along the index, where DISTINCT would read all of it."""
        found = [""]
        with self._database.read() as connection:
            while len(found) <= most:
                if (model := connection.scalar(_NEXT_MODEL, {"who": self._owner, "last": found[-1]})) is None:
                    break
                found.append(model)
        return found[1:]

    def _find(self, reference: str) -> Row[Any]:
        return find(self._database, self._owner, reference, traces.c.start_ns, "trace")

    def _tags(self, ids: Sequence[str]) -> Mapping[str, Sequence[str]]:
        found = defaultdict(list)
        query = select(trace_tags.c.trace_id, trace_tags.c.tag).filter_by(owner=self._owner)
        with self._database.read() as connection:
            for first in range(0, len(ids), _TAGS_A_QUERY):
                some = trace_tags.c.trace_id.in_(ids[first : first + _TAGS_A_QUERY])
                for trace_id, tag in connection.execute(query.where(some)):
                    found[trace_id].append(tag)
        return found

    def note_deaths(self) -> Collection[str]:
        """Marks the running traces whose process is gone. Gives the ids of those that it could not mark."""
        self._give_up_unended()
        query = select(traces.c.id, traces.c.writer).filter_by(owner=self._owner, status="running")
        with self._database.read() as connection:
            running = connection.execute(query).all()
        unmarked = set()
        for writer in {row.writer for row in running}:
            if not self._database.presence.is_alive(writer):
                try:
                    self._mark_dead(writer)
                except StoreError:
                    unmarked.add(writer)
        return {row.id for row in running if row.writer in unmarked}

    def _mark_dead(self, writer: str) -> None:
        theirs = {"owner": self._owner, "status": "running", "writer": writer}
        with self._database.using_reserve(), self._database.write(self._owner) as connection:
            # Asked again with the rows locked: one that only lost its connection may be back.
            connection.execute(select(traces.c.id).filter_by(**theirs).with_for_update()).all()
            if not self._database.presence.is_alive(writer):
                died = update(traces).filter_by(**theirs).values(status="died").returning(traces.c.id)
                self._note_ends(connection.scalars(died).all())

    def _give_up_unended(self) -> None:
        """Their process lives on, so nobody else can tell that they are over."""
        with suppress(StoreError):
            for owner, trace_id in self._database.unended.copy():
                if owner == self._owner:
                    it = update(traces).filter_by(owner=owner, id=trace_id, status="running")
                    with self._database.using_reserve(), self._database.write(owner) as connection:
                        connection.execute(it.values(status="died", writer=_NOBODY))
                        self._note_ends([trace_id])
                    self._database.unended.discard((owner, trace_id))

    def _note_ends(self, trace_ids: Collection[str]) -> None:
        for kind in (ENDED, INDEX):
            self._chores.add(kind, trace_ids)


def _summary(values: dict[str, Any], tags: Sequence[str], dead: Collection[str]) -> TraceSummary:
    if values["id"] in dead:
        values["status"] = "died"
    return TraceSummary(**values, tags=tuple(sorted(tags)))


def _columns(values: Mapping[str, Any]) -> dict[str, Any]:
    return {_COLUMN_OF.get(name, name): plain(v) if isinstance(v, str) else v for name, v in values.items()}
