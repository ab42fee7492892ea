"""Which traces have flags in a state of review, and how many, worked out without reading a span."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import ColumnElement, Select, exists, func, literal_column, select, tuple_

from workings.store.database import Database, plain
from workings.store.schema import STALE, grade_findings, grades, reviews, traces

CLAIMS_RULE = "claims_backed"
_CLAIM_MESSAGE = "“%” is %"  # how a claim's finding reads, whatever name a rubric gives its rule
_PAGE = 20
_FEW = 500

Place = tuple[int, str]
"""A trace's start and id."""


class Flags:
    """A flag is a finding of a trace's newest grade by a rubric, or a flagged claim that no grade covers."""

    def __init__(self, database: Database, owner: str) -> None:
        self._database, self._owner = database, owner

    def count(self, decision: str, limit: int, rule: str = "") -> Counter[str]:
        """By rule. Counting stops once there are more than `limit`."""
        found = self._findings(decision, rule).distinct().limit(limit + 1)
        with self._database.read() as connection:
            # Two rubrics may report one flag under different names.
            counts = Counter(
                {(row.trace_id, row.flag_id): row.rule for row in connection.execute(found)}.values()
            )
            if rule in ("", CLAIMS_RULE) and counts.total() <= limit:
                claims = self._claims(decision).add_columns(claims_with(decision).label("flags"))
                counts[CLAIMS_RULE] += sum(row.flags for row in connection.execute(claims.limit(limit + 1)))
        return +counts

    def traces(
        self, decision: str, rule: str = "", beyond: Place | None = None, *, newer: bool = False
    ) -> Iterator[str]:
        """The ids of those with such a flag, from `beyond` to the oldest or, with `newer`, to the newest."""
        place = tuple_(traces.c.start_ns, traces.c.id)
        order = [column if newer else column.desc() for column in (traces.c.start_ns, traces.c.id)]
        queries = [self._with_findings(decision, rule)]
        queries += [self._claims(decision)] if rule in ("", CLAIMS_RULE) else []
        while True:
            further = [] if beyond is None else [place > beyond if newer else place < beyond]
            found: set[Place] = set()
            for query in queries:
                with self._database.read() as connection:
                    rows = connection.execute(query.where(*further).order_by(*order).limit(_PAGE)).all()
                found.update((row.start_ns, row.id) for row in rows)
                if len(rows) == _PAGE:  # the next query need look no further than this one reached
                    last = rows[-1].start_ns
                    further.append(traces.c.start_ns <= last if newer else traces.c.start_ns >= last)
            places = sorted(found, reverse=not newer)[:_PAGE]
            yield from (trace_id for _, trace_id in places)
            if len(places) < _PAGE:
                return
            beyond = places[-1]

    def dismissed_claims(self, trace_ids: Collection[str]) -> dict[str, int]:
        """How many each has."""
        query = select(traces.c.id, claims_with("dismissed")).where(traces.c.owner == self._owner)
        with self._database.read() as connection:
            return dict(connection.execute(query.where(traces.c.id.in_(trace_ids))).all())

    def _with_findings(self, decision: str, rule: str) -> Select[Any]:
        """A few are sorted. When there are many, a walk through the traces by time soon meets enough."""
        findings = self._findings(decision, rule).with_only_columns(grade_findings.c.trace_id)
        with self._database.read() as connection:
            few = connection.scalars(findings.distinct().limit(_FEW + 1)).all()
        query = select(traces.c.start_ns, traces.c.id)
        if len(few) <= _FEW:
            return query.where(traces.c.owner == self._owner, traces.c.id.in_(few))
        return query.where(
            traces.c.owner == self._owner, findings.where(grade_findings.c.trace_id == traces.c.id).exists()
        )

    def _findings(self, decision: str, rule: str) -> Select[Any]:
        found = grade_findings.c
        latest = select(reviews.c.decision).where(
            reviews.c.owner == found.owner,
            reviews.c.trace_id == found.trace_id,
            reviews.c.flag_id == found.flag_id,
        )
        holds = func.coalesce(latest.order_by(reviews.c.number.desc()).limit(1).scalar_subquery(), "open")
        query = select(found.trace_id, found.flag_id, found.rule).where(found.owner == self._owner)
        query = query.where(found.rule == plain(rule)) if rule else query
        return query.where(*self._reviewed(found.trace_id, decision), holds == decision, *_counts(decision))

    def _claims(self, decision: str) -> Select[Any]:
        found = grade_findings.c
        covered = exists().where(
            found.owner == traces.c.owner,
            found.trace_id == traces.c.id,
            (found.rule == CLAIMS_RULE) | found.message.like(_CLAIM_MESSAGE),
            *_counts(decision),
        )
        return select(traces.c.start_ns, traces.c.id).where(
            traces.c.owner == self._owner,
            traces.c.flagged > literal_column("0"),  # as the partial index spells it
            *self._reviewed(traces.c.id, decision),
            ~covered,
            claims_with(decision) > 0,
        )

    def _reviewed(self, trace_id: ColumnElement[str], decision: str) -> list[ColumnElement[bool]]:
        """Decisions are made by people, and so are few: a search for decided flags starts from them."""
        decided = select(reviews.c.trace_id).filter_by(owner=self._owner, decision=decision)
        return [] if decision == "open" else [trace_id.in_(decided)]


def _counts(decision: str) -> list[ColumnElement[bool]]:
    """What a stale grade found waits for nobody, but what was decided on it stays in view."""
    own, found = grades.alias().c, grade_findings.c
    same = (own[name] == found[name] for name in ("owner", "trace_id", "version"))
    stale = exists().where(*same, own.trace_state == STALE)
    return [~_superseded(), ~stale] if decision == "open" else [~_superseded()]


def _superseded() -> ColumnElement[bool]:
    own, newer, found = grades.alias().c, grades.alias().c, grade_findings.c
    return exists().where(
        *(own[name] == found[name] for name in ("owner", "trace_id", "version")),
        *(newer[name] == own[name] for name in ("owner", "trace_id", "rubric")),
        newer.graded_ns > own.graded_ns,
    )


def claims_with(decision: str) -> ColumnElement[int]:
    """How many of a trace's flagged claims are in this state."""
    review, later = reviews.c, reviews.alias().c
    replaced = exists().where(
        *(later[name] == review[name] for name in ("owner", "trace_id", "flag_id")),
        later.number > review.number,
    )
    wanted = review.decision != "open" if decision == "open" else review.decision == decision
    mine = (review.owner == traces.c.owner, review.trace_id == traces.c.id, review.rule == CLAIMS_RULE)
    count = select(func.count()).select_from(reviews).where(*mine, wanted, ~replaced).scalar_subquery()
    return traces.c.flagged - count if decision == "open" else count
