"""Evaluations, and each of their trials as it ends."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import and_, delete, func, insert, select, tuple_, update

from workings.errors import InputError
from workings.store.database import Database, plain_row
from workings.store.references import find
from workings.store.schema import evaluations, trial_notes, trials

_PAGE = 500
_KEY = ("owner", "evaluation_id", "task", "number")
_FINAL = ("passed", "failed", "skipped")


class Evaluations:
    """One owner's evaluations, as plain rows. `workings.evals` turns them into records."""

    def __init__(self, database: Database, owner: str) -> None:
        self._database, self._owner = database, owner

    def add(self, row: Mapping[str, Any]) -> None:
        with self._database.write(self._owner) as connection:
            mine = {"owner": self._owner, "writer": self._database.presence.writer()}
            connection.execute(insert(evaluations), plain_row(row) | mine)

    def take(self, evaluation_id: str) -> None:
        """Makes this process the one that runs it. Refused while another does."""
        which = {"owner": self._owner, "id": evaluation_id}
        with self._database.write(self._owner) as connection:
            # A write first, so that two who resume at once take turns.
            locking = update(evaluations).filter_by(**which).values(writer=evaluations.c.writer)
            if self._is_running(connection.scalar(locking.returning(evaluations.c.writer))):
                raise InputError(f"The evaluation {evaluation_id[:12]} is still running.")
            writer = self._database.presence.writer()
            connection.execute(update(evaluations).filter_by(**which).values(writer=writer))

    def release(self, evaluation_id: str) -> None:
        with self._database.write(self._owner) as connection:
            connection.execute(
                update(evaluations).filter_by(owner=self._owner, id=evaluation_id).values(writer="")
            )

    def find(self, reference: str) -> Mapping[str, Any]:
        row = find(self._database, self._owner, reference, evaluations.c.start_ns, "evaluation")._asdict()
        return row | {"running": self._is_running(row["writer"])}

    def list(
        self, *, identity: str | None = None, limit: int = 20, offset: int = 0
    ) -> Sequence[Mapping[str, Any]]:
        """Newest first. Each also says whether it is `running`."""
        query = select(evaluations).filter_by(owner=self._owner).order_by(evaluations.c.start_ns.desc())
        query = query if identity is None else query.filter_by(identity=identity)
        with self._database.read() as connection:
            rows = connection.execute(query.limit(limit).offset(offset)).mappings().all()
        return [dict(row) | {"running": self._is_running(row["writer"])} for row in rows]

    def spend(self, evaluation_id: str, dollars: float) -> None:
        statement = update(evaluations).filter_by(owner=self._owner, id=evaluation_id)
        with self._database.write(self._owner) as connection:
            connection.execute(statement.values(spent=evaluations.c.spent + dollars))

    def save_trial(self, evaluation_id: str, row: Mapping[str, Any], notes: Mapping[str, Any]) -> None:
        """Only an error is ever replaced, so a trial that ran twice counts once. What it cost stays counted."""
        key = {
            "owner": self._owner,
            "evaluation_id": evaluation_id,
            "task": row["task"],
            "number": row["number"],
        }
        with self._database.write(self._owner) as connection:
            self.spend(evaluation_id, row["cost"] or 0)
            earlier = connection.scalar(select(trials.c.status).filter_by(**key))
            if earlier in _FINAL:
                return
            for table in (trials, trial_notes) if earlier else ():
                connection.execute(delete(table).filter_by(**key))
            connection.execute(insert(trials), key | plain_row(row))
            if notes["reason"] or notes["checks"] != "[]":
                connection.execute(insert(trial_notes), key | plain_row(notes) | {"trace_id": row["trace"]})

    def trials(self, evaluation_id: str, task: str | None = None) -> Iterator[dict[str, Any]]:
        own = [column for column in trials.c if column.name not in ("owner", "evaluation_id")]
        notes = and_(*(trials.c[name] == trial_notes.c[name] for name in _KEY))
        query = select(*own, trial_notes.c.reason, trial_notes.c.checks).outerjoin(trial_notes, notes)
        query = query.where(trials.c.owner == self._owner, trials.c.evaluation_id == evaluation_id)
        query = query if task is None else query.where(trials.c.task == task)
        query = page = query.order_by(trials.c.task, trials.c.number).limit(_PAGE)
        while True:
            with self._database.read() as connection:
                rows = connection.execute(page).mappings().all()
            yield from map(dict, rows)
            if len(rows) < _PAGE:
                return
            page = query.where(
                tuple_(trials.c.task, trials.c.number) > (rows[-1]["task"], rows[-1]["number"])
            )

    def results_of(self, trace_ids: Collection[str], evaluation_ids: Collection[str]) -> dict[str, str]:
        """The status of each trace that is a trial of one of these."""
        query = select(trials.c.trace, trials.c.status).where(trials.c.owner == self._owner)
        query = query.where(trials.c.evaluation_id.in_(evaluation_ids), trials.c.trace.in_(trace_ids))
        with self._database.read() as connection:
            return dict(connection.execute(query).all())

    def counts(self, evaluation_id: str) -> Mapping[str, int]:
        """How many trials have each status."""
        query = select(trials.c.status, func.count()).filter_by(
            owner=self._owner, evaluation_id=evaluation_id
        )
        with self._database.read() as connection:
            return dict(connection.execute(query.group_by(trials.c.status)).all())

    def _is_running(self, writer: str | None) -> bool:
        return bool(writer and self._database.presence.is_alive(writer))
