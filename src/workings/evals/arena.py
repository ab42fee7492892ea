"""A trial's sandbox: a real one that also injects the task's faults and shows each step to the harness."""

import ast
import contextlib
import dataclasses
import difflib
import json
import shlex
from collections.abc import Callable, Sequence
from typing import Unpack

from workings.errors import LimitError
from workings.evals.faults import Fault
from workings.sandbox import Artifact, AsyncSandbox, Cell, CellError, spans
from workings.sandbox.execution import Job
from workings.sandbox.sync import SandboxOptions
from workings.trace import keys
from workings.trace.recorder import LiveSpan, current_span

STOPS_A_STEP = ("sandbox_start", "syntax_error", "timeout")
"""These strike before the step's code has done anything."""

_STALL_SECONDS = 1
_DIFF_BYTES = 1 << 20
_NO_START = "The sandbox failed to start, so the code did not run. Variables are lost; files are kept."


class Arena(AsyncSandbox):
    def __init__(
        self, faults: Sequence[Fault], on_step: Callable[[Cell], None], **options: Unpack[SandboxOptions]
    ) -> None:
        super().__init__(**options)
        self.armed = True
        """Off while a harness runs steps of its own before the agent's."""
        self.steps_left: int | None = None
        """For an agent that keeps no budget itself. Below 0, it has asked for one too many."""
        self.root: LiveSpan | None = None
        """Where the steps of such an agent are recorded, whichever thread or trace they come from."""
        self.last: Cell | None = None
        self.last_fault: str | None = None
        """The fault that made the last step fail, if one did."""
        self._on_step = on_step
        self._waiting = [fault.kind for fault in faults if not fault.target]
        self._missing = [fault.target for fault in faults if fault.kind == "missing_library"]
        self._unmet = set(self._missing)

    async def _execute(self, job: Job, language: str, code: str) -> Cell:
        if self.steps_left is not None:
            self.steps_left -= 1
            if self.steps_left < 0:
                raise LimitError("The budget for steps has run out.")
        around = current_span()
        if self.root is None or (around and around.trace_id == self.root.trace_id):
            return await super()._execute(job, language, code)
        await self._life.start()
        with self._execution_span(self.root, job, language, code) as span:
            # An agent that is built on `ask` has a trace of its own, which needs the step too.
            with around.as_current() if around else contextlib.nullcontext():
                run = super()._execute(job, language, code) if around else self._run_in_turn(job)
                cell = await run
            span.set({keys.FAULT: self.last_fault})
            await spans.end_execution(span, cell)
        return cell

    async def _stage(self, artifact: Artifact) -> Artifact:
        """A file that the agent writes from outside is one of its steps, to be judged and played again."""
        await super()._stage(artifact)
        if self.root:
            lines = (
                artifact.read().decode(errors="replace").splitlines() if artifact.size < _DIFF_BYTES else []
            )
            about = {keys.EDIT_COMMAND: "create", keys.EDIT_PATH: artifact.name}
            about[keys.DIFF] = "\n".join(
                difflib.unified_diff([], lines, "/dev/null", artifact.name, lineterm="")
            )
            with self.root.child(f"create {artifact.name}", "edit", about) as span:
                await spans.add_artifacts(span, [artifact], "output")
        return artifact

    async def _run_in_turn(self, job: Job) -> Cell:
        if "function" in job.message or not self.armed:
            return await super()._run_in_turn(job)
        fault = next((kind for kind in self._waiting if kind in STOPS_A_STEP), None)
        if fault:
            self._waiting.remove(fault)
            cell = await self._stopped(job, fault)
        else:
            cell, fault = await self._run_to_its_end(job)
        if fault and (span := current_span()):
            span.set({keys.FAULT: fault})
        self.last, self.last_fault = cell, fault
        self._on_step(cell)
        return cell

    async def _stopped(self, job: Job, fault: str) -> Cell:
        if fault == "syntax_error":
            return await super()._run_in_turn(_garbled(job))
        if fault == "timeout":
            cell = await self._guest("stall", 3600, timeout=_STALL_SECONDS)
            return dataclasses.replace(cell, id=job.id)
        await self._life.lose()
        await self._guest("stall", 0)  # takes the news of the lost variables, which this step already gives
        return Cell(id=job.id, status="crashed", error=CellError("SandboxError", _NO_START), state_kept=False)

    async def _run_to_its_end(self, job: Job) -> tuple[Cell, str | None]:
        if self._missing:
            return await self._without_libraries(job)
        return await self._with_failing_disk(await super()._run_in_turn(job))

    async def _without_libraries(self, job: Job) -> tuple[Cell, str | None]:
        removal = await self._guest(
            "remove_libraries", self._missing
        )  # each time: a new kernel has them back
        cell = await super()._run_in_turn(job if job.is_python else _with_path(job, str(removal.data)))
        cell = dataclasses.replace(cell, state_kept=cell.state_kept and removal.state_kept)
        met = {name for name in self._unmet if not cell.ok and f"No module named {name!r}" in cell.output}
        self._unmet -= met  # a second time is the agent's own failure
        return (cell, "missing_library") if met else await self._with_failing_disk(cell)

    async def _with_failing_disk(self, cell: Cell) -> tuple[Cell, str | None]:
        written = [file for file in cell.artifacts if file.kind == "file" and file.size > 1]
        if not (cell.ok and written and "partial_artifact" in self._waiting):
            return cell, None
        self._waiting.remove("partial_artifact")
        failure = await self._guest("fail_halfway", f"{self.workdir}/{written[-1].name}")
        artifacts = (*written[:-1], *failure.artifacts)
        return dataclasses.replace(failure, id=cell.id, artifacts=artifacts), "partial_artifact"

    async def _guest(self, function: str, *arguments: object, timeout: float | None = None) -> Cell:
        payload = json.dumps([arguments, {}]).encode()
        job = self._job(self._python(function=f"faults.{function}"), payload, timeout, None)
        return await super()._run_in_turn(job)


def _garbled(job: Job) -> Job:
    """As if its end had been lost on the way."""
    if not job.is_python:
        return dataclasses.replace(
            job, message=job.message | {"argv": None}, payload=b"(" + job.payload + b"\n"
        )
    shortened = job.payload[: max(job.payload.rfind(b")"), 0)]
    try:
        ast.parse(shortened)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        if not any(line.lstrip().startswith((b"!", b"%")) for line in shortened.splitlines()):
            return dataclasses.replace(job, payload=shortened)
    return dataclasses.replace(job, payload=b"(\n" + job.payload)


def _with_path(job: Job, folder: str) -> Job:
    export = f'export PYTHONPATH={shlex.quote(folder)}"${{PYTHONPATH:+:$PYTHONPATH}}"; '
    return dataclasses.replace(
        job, message=job.message | {"argv": None}, payload=export.encode() + job.payload
    )
