"""Grades by version, and the decisions that people made on flags."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Select, case, delete, exists, func, insert, or_, select, tuple_, update

from workings.errors import InputError, NotFoundError
from workings.store.chores import ENDED, Chores
from workings.store.database import Database, plain, plain_row
from workings.store.flags import CLAIMS_RULE, Flags
from workings.store.schema import STALE, grade_findings, grade_results, grades, reviews, traces

Rows = Sequence[Mapping[str, Any]]
_PAGE = 200
_EARLIER_CLAIM = "claim that is no longer flagged"


class Grades:
    """One owner's grades, as plain rows. `workings.grading.rubrics` turns them into records."""

    def __init__(self, database: Database, owner: str) -> None:
        self._database, self._owner = database, owner
        self._chores = Chores(database, owner)
        self.flags = Flags(database, owner)

    def save(
        self,
        trace_id: str,
        version: str,
        grade: Mapping[str, Any],
        results: Rows,
        findings: Rows,
        *,
        is_news: bool = True,
    ) -> None:
        """Replaces the grade of this version, and leaves those of other versions. News reaches the overview."""
        key = {"owner": self._owner, "trace_id": trace_id, "version": version}
        with self._database.write(self._owner) as connection:
            for table in (grades, grade_results, grade_findings):
                connection.execute(delete(table).filter_by(**key))
            self._need_trace(connection, trace_id)
            connection.execute(insert(grades), key | plain_row(grade) | {"graded_ns": time.time_ns()})
            for table, rows in ((grade_results, results), (grade_findings, findings)):
                if numbered := [key | plain_row(row) | {"position": n} for n, row in enumerate(rows)]:
                    connection.execute(insert(table), numbered)
            if is_news:
                self._chores.add(ENDED, [trace_id])

    def make_newest(self, trace_id: str, version: str) -> None:
        key = {"owner": self._owner, "trace_id": trace_id, "version": version}
        with self._database.write(self._owner) as connection:
            connection.execute(update(grades).filter_by(**key).values(graded_ns=time.time_ns()))

    def outdate(self, trace_id: str, flagged_claims: Collection[str]) -> None:
        """For a trace that was made anew, and now has these flags on claims."""
        key = {"owner": self._owner, "trace_id": trace_id}
        on_claims = update(reviews).filter_by(**key).where(reviews.c.rule.in_((CLAIMS_RULE, _EARLIER_CLAIM)))
        # Open claims are counted by subtraction, so a decision on one that has gone would hide another.
        rule = case((reviews.c.flag_id.in_(flagged_claims), CLAIMS_RULE), else_=_EARLIER_CLAIM)
        with self._database.write(self._owner) as connection:
            connection.execute(update(grades).filter_by(**key).values(trace_state=STALE))
            connection.execute(on_claims.values(rule=rule))
            self._chores.add(ENDED, [trace_id])

    def list(self, trace_id: str, version: str | None = None) -> Rows:
        """Oldest first."""
        query = select(grades).filter_by(owner=self._owner, trace_id=trace_id).order_by(grades.c.graded_ns)
        return self._rows(query if version is None else query.filter_by(version=version))

    def details(self, trace_id: str, version: str) -> tuple[Rows, Rows]:
        """A grade's results and its findings."""
        key = {"owner": self._owner, "trace_id": trace_id, "version": version}
        results, findings = (
            self._rows(select(table).filter_by(**key).order_by(table.c.position))
            for table in (grade_results, grade_findings)
        )
        return results, findings

    def flagged_traces(self, prefix: str = "") -> Iterator[str]:
        """The ids of traces with a flagged claim or a finding, newest first."""
        has_finding = exists().where(
            grade_findings.c.owner == traces.c.owner, grade_findings.c.trace_id == traces.c.id
        )
        query = select(traces.c.start_ns, traces.c.id).where(traces.c.owner == self._owner)
        query = query.where(or_(traces.c.flagged > 0, has_finding))
        if prefix:
            query = query.where(traces.c.id.between(plain(prefix), plain(prefix) + "z"))
        query = page = query.order_by(traces.c.start_ns.desc(), traces.c.id.desc()).limit(_PAGE)
        while rows := self._rows(page):
            yield from (row["id"] for row in rows)
            page = query.where(
                tuple_(traces.c.start_ns, traces.c.id) < (rows[-1]["start_ns"], rows[-1]["id"])
            )

    def ungraded(self, limit: int | None = None) -> Sequence[str]:
        """The ids of agents' ended runs with no grade but stale ones, newest first."""
        run = traces.c
        graded = exists().where(
            grades.c.owner == self._owner, grades.c.trace_id == run.id, grades.c.trace_state != STALE
        )
        query = select(run.id).where(run.owner == self._owner, run.kind != "sandbox", run.status != "running")
        query = query.where(~graded).order_by(run.start_ns.desc(), run.id.desc())
        return [row["id"] for row in self._rows(query.limit(limit))]

    def add_review(
        self, trace_id: str, flag_id: str, review: Mapping[str, Any], seen: int | None = None
    ) -> None:
        """Raises if the flag has more decisions than were `seen`."""
        key = {"owner": self._owner, "trace_id": trace_id, "flag_id": flag_id}
        following = (
            select(func.coalesce(func.max(reviews.c.number), 0) + 1).filter_by(**key).scalar_subquery()
        )
        row = key | plain_row(review) | {"number": following, "decided_ns": time.time_ns()}
        with self._database.write(self._owner) as connection:
            if seen is not None and connection.scalar(select(following)) > seen + 1:
                raise InputError("Nothing was saved: this flag has had another decision since you saw it.")
            connection.execute(insert(reviews).values(row))
            self._need_trace(connection, trace_id)
            self._chores.add(ENDED, [trace_id])

    def reviews(self, trace_id: str) -> Rows:
        """Every decision, with each flag's latest after its earlier ones."""
        query = select(reviews).filter_by(owner=self._owner, trace_id=trace_id)
        return self._rows(query.order_by(reviews.c.number, reviews.c.flag_id))

    def _need_trace(self, connection: Connection, trace_id: str) -> None:
        """Asked after a write, so that the lock is held: nothing may outlive a trace that was just deleted."""
        if connection.scalar(select(traces.c.id).filter_by(owner=self._owner, id=trace_id)) is None:
            raise NotFoundError(f"The trace {trace_id} has been deleted.")

    def _rows(self, query: Select[Any]) -> Rows:
        with self._database.read() as connection:
            return [dict(row) for row in connection.execute(query).mappings()]
