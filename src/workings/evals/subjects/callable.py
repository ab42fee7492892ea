"""The user's own agent: a function of the question and a sandbox, which gives the answer."""

import asyncio
import contextlib
import contextvars
import hashlib
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workings.agent import Run
from workings.agent.agent import in_daemon_thread
from workings.agent.budget import OutOfBudget
from workings.errors import ModelError
from workings.evals.pacing import Pace
from workings.evals.subject import Assignment, Submission, Unavailable
from workings.evals.subjects.ours import stage
from workings.evals.subjects.traced import Crashed, traced
from workings.evals.task import Case
from workings.records import Staging
from workings.sandbox import Sandbox, spans
from workings.store import Store
from workings.trace import own_work
from workings.trace.recorder import LiveSpan


class CallableAgent:
    runs_code = in_our_sandbox = True

    def __init__(self, function: Callable[..., Any], store: Store, pace: Pace) -> None:
        named = getattr(function, "func", function)
        self.label = str(getattr(named, "__qualname__", type(named).__qualname__)).rpartition(">.")[2]
        self.scripted = "scripted" in self.label.lower()
        self.configuration = {"kind": "callable", "name": self.label, "source_sha256": _source_hash(function)}
        self._function, self._store, self._pace = function, store, pace

    def cannot_take(self, case: Case) -> str | None:
        return None

    async def attempt(self, assignment: Assignment) -> Submission:
        box = assignment.box
        said: list[str] = []
        outage: list[ModelError] = []

        async def work(root: LiveSpan) -> str:
            box.engine.witness = root
            with root.begin(Staging(name="stage files")) as span:
                await spans.add_artifacts(span, await box.files(), "input")
            try:
                with own_work.listening() as heard:
                    answer = await self._call(assignment)
            except (Exception, SystemExit, asyncio.CancelledError) as error:
                if (task := asyncio.current_task()) and task.cancelling():
                    raise
                _check_steps(assignment)
                outage.extend([error] if isinstance(error, ModelError) else [])
                raise Crashed(f"The agent raised {type(error).__name__}: {error}") from error
            _check_steps(assignment)
            in_messages = own_work.told_by_messages(answer)
            if isinstance(answer, Run):
                answer = answer.answer
            else:
                in_spans = own_work.told_by_spans(heard)
                has_calls = in_spans and in_spans.of_kind("model")
                own_work.record(root, in_spans if has_calls else in_messages or in_spans)
                answer = own_work.answer_in(in_messages) if in_messages else answer
            if answer is None or isinstance(answer, str | int | float):
                said.append("" if answer is None else str(answer))
                return said[0]
            raise Crashed(
                f"The agent must return its answer as text or its messages as a list, not {type(answer).__name__}."
            )

        waited = await self._pace.wait()
        await box.start()
        await stage(assignment)
        assignment.steps.left = assignment.budget.steps

        trace_id = await traced(self._store, assignment, self.label, work)
        await box.files()  # what its background processes wrote
        if outage:
            raise Unavailable(str(outage[0]), trace_id)
        return Submission(trace_id=trace_id, answer="".join(said), waited=waited)

    async def _call(self, assignment: Assignment) -> Any:
        function, question = self._function, assignment.question
        if inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__):
            return await function(question, assignment.box)
        # A thread cannot be stopped. Past its time, it is left with a closed sandbox.
        context = contextvars.copy_context()
        return await in_daemon_thread(
            lambda: context.run(function, question, Sandbox(_around=assignment.box))
        )


def _check_steps(assignment: Assignment) -> None:
    if (assignment.steps.left or 0) < 0:
        raise OutOfBudget(f"The budget for steps ({assignment.budget.steps}) ran out.")


def _source_hash(function: Callable[..., Any]) -> str | None:
    """Of its file and the loaded modules beside it, so that an edited agent does not resume an evaluation."""
    inner = getattr(function, "func", function)
    code = getattr(inner, "__code__", None) or getattr(type(inner).__call__, "__code__", None)
    if code is None or not os.path.isfile(code.co_filename):
        return None
    folder = os.path.dirname(os.path.abspath(code.co_filename)) + os.sep
    loaded = {getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())}
    beside = {path for path in loaded if isinstance(path, str) and path.startswith(folder)}
    digest = hashlib.sha256(repr(getattr(function, "keywords", "")).encode())
    for path in sorted({path for path in beside if "site-packages" not in path} | {code.co_filename}):
        with contextlib.suppress(OSError):
            digest.update(Path(path).read_bytes())
    return digest.hexdigest()[:16]
