"""A walk through the flags in one state, a few traces at a time, and the grading of runs that have none yet."""

import contextlib
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass

from workings.errors import NotFoundError
from workings.grading.engine import grade_run
from workings.grading.grades import Decision
from workings.grading.reviews import Case, cases_of
from workings.grading.rubric import load_rubric
from workings.store import Store
from workings.trace.storage import load_trace


@dataclass(frozen=True)
class Queue:
    """In the order of `workings review`: the newest trace first."""

    store: Store
    decision: Decision = "open"
    rule: str = ""

    def holds(self, case: Case) -> bool:
        return case.flag.decision == self.decision and self.rule in ("", case.rule)

    def walk(self, start: Case | None = None, *, backwards: bool = False) -> Iterator[Case]:
        """From the head, or on from `start`, which need not be in the queue any longer."""
        step, place = -1 if backwards else 1, None
        if start is not None:
            siblings = cases_of(self.store, start.trace_id)[::step]
            ids = [case.flag.id for case in siblings]
            passed = ids.index(start.flag.id) + 1 if start.flag.id in ids else 0
            yield from filter(self.holds, siblings[passed:])
            place = (self.store.traces.summary(start.trace_id).start, start.trace_id)
        for trace_id in self.store.grades.flags.traces(self.decision, self.rule, place, newer=backwards):
            with contextlib.suppress(NotFoundError):  # deleted meanwhile
                yield from filter(self.holds, cases_of(self.store, trace_id)[::step])


async def grade_ungraded(store: Store) -> AsyncIterator[tuple[int, int]]:
    """With the default rubric, which uses no model. After each run, it gives how many are graded, and of how many."""
    rubric, waiting, done = load_rubric(), store.grades.ungraded(), 0
    for trace_id in waiting:
        with contextlib.suppress(NotFoundError):  # deleted meanwhile
            await grade_run(load_trace(store, trace_id), rubric)
            done += 1
        yield done, len(waiting)
