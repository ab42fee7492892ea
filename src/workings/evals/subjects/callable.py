"""The user's own agent: a function of the question and a sandbox, which gives the answer."""

import contextlib
import contextvars
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workings.agent import Run
from workings.agent.agent import in_daemon_thread
from workings.agent.budget import OutOfBudget
from workings.evals.pacing import Pace
from workings.evals.subject import Assignment, Submission
from workings.evals.subjects.ours import stage
from workings.evals.subjects.traced import Crashed, traced
from workings.evals.task import Case
from workings.sandbox import Sandbox, spans
from workings.store import Store
from workings.trace.recorder import LiveSpan


class CallableAgent:
    runs_code = in_our_sandbox = True

    def __init__(self, function: Callable[..., Any], store: Store, pace: Pace) -> None:
        self.label = str(getattr(function, "__qualname__", type(function).__qualname__)).rpartition(">.")[2]
        self.scripted = "scripted" in self.label.lower()
        self.configuration = {"kind": "callable", "name": self.label, "source_sha256": _source_hash(function)}
        self._function, self._store, self._pace = function, store, pace

    def cannot_take(self, case: Case) -> str | None:
        return None

    async def attempt(self, assignment: Assignment) -> Submission:
        box = assignment.box
        box.steps_left = assignment.budget.steps
        own_run: list[Run] = []

        async def work(root: LiveSpan) -> str:
            with root.child("stage files", "staging") as span:
                await spans.add_artifacts(span, await box.files(), "input")
            try:
                answer = await self._call(assignment)
            except (Exception, SystemExit) as error:
                _check_steps(assignment)
                raise Crashed(f"The agent raised {type(error).__name__}: {error}") from error
            _check_steps(assignment)
            if isinstance(answer, Run):
                own_run.append(answer)
                return ""
            if answer is None or isinstance(answer, str | int | float):
                return "" if answer is None else str(answer)
            raise Crashed(f"The agent must return its answer as text, not {type(answer).__name__}.")

        await self._pace.wait()
        await box.start()
        await stage(assignment)
        trace_id = await traced(self._store, assignment, self.label, work)
        await box.files()  # what its background processes wrote
        if own_run:  # it was built on `ask`, which recorded the steps in a trace of its own
            self._store.deletion.delete([trace_id])
        return Submission(trace_id=own_run[0].trace_id if own_run else trace_id)

    async def _call(self, assignment: Assignment) -> Any:
        function, question = self._function, assignment.question
        if inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__):
            return await function(question, assignment.box)
        # A thread cannot be stopped. Past its time, it is left with a closed sandbox.
        context = contextvars.copy_context()
        return await in_daemon_thread(
            lambda: context.run(function, question, Sandbox._around(assignment.box))
        )


def _check_steps(assignment: Assignment) -> None:
    if (assignment.box.steps_left or 0) < 0:
        raise OutOfBudget(f"The budget for steps ({assignment.budget.steps}) ran out.")


def _source_hash(function: Callable[..., Any]) -> str | None:
    """So that an evaluation is not resumed with an agent that has been edited since."""
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    with contextlib.suppress(OSError):
        return hashlib.sha256(Path(code.co_filename).read_bytes()).hexdigest()[:16] if code else None
    return None
