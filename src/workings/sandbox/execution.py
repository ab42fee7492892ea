"""Runs one cell or command in a guest, stops it on time, and judges how it ended."""

import asyncio
import collections
import contextlib
import json
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from workings.isolation.backend import Usage
from workings.isolation.limits import Limits
from workings.records import Artifact, CellError, Step
from workings.sandbox import wire
from workings.sandbox.background import to_the_end
from workings.sandbox.capture import Capture, Displayed, OnOutput
from workings.sandbox.channel import Channel, GuestLost, Request, finished
from workings.sandbox.mirror import Fetched, Mirror, artifact_of
from workings.sandbox.records import Cell, CellStatus

if TYPE_CHECKING:
    from workings.sandbox.tool_calls import CallHandler

_INTERRUPT_GRACE = 1.0
_KILL_GRACE = 10.0
_LEAST_EXTENSION = 0.001
_NOTE_CHARACTERS = 64
STATE_LOST = "Variables are lost; files are kept."


@dataclass(frozen=True)
class Job:
    id: str
    message: dict[str, Any]
    payload: bytes
    timeout: float
    on_output: OnOutput | None
    tools: "CallHandler | None" = None
    on_stop: Callable[[Cell], None] = lambda cell: None
    """Gets what it had done, if it is cancelled."""
    note: Callable[[Step], None] = lambda step: None
    """Adds to its record."""
    is_recorded: bool = False

    @property
    def is_python(self) -> bool:
        return bool(self.message["type"] == "python")


@dataclass(eq=False)
class _Attempt:
    job: Job
    capture: Capture
    started: float
    earlier_breaches: int
    timed_out: bool = False
    is_cancelled: bool = False
    used: Usage = field(default_factory=Usage)
    files: dict[str, Artifact] = field(default_factory=dict)


class Executor:
    """Lives as long as the sandbox, across the jails that it may go through."""

    def __init__(self, limits: Limits, mirror: Mirror) -> None:
        self._limits, self._mirror = limits, mirror
        self._shown: collections.Counter[str] = collections.Counter()
        self._running: set[_Attempt] = set()
        self._usage = Usage()
        self._kernels_lost = 0
        self._has_state = self._has_variables = False
        self._loss_to_report = False
        self.cells_run = 0
        """It also counts up when the variables are lost."""

    @property
    def has_state(self) -> bool:
        """Whether a cell may have left variables."""
        return self._has_variables

    def state_cleared(self) -> None:
        self._has_variables = False

    def state_restored(self) -> None:
        self._loss_to_report, self._has_state, self._has_variables = False, True, True

    @property
    def is_running(self) -> bool:
        return bool(self._running)

    def report_loss(self) -> None:
        """The next cell says that the variables are gone."""
        self._loss_to_report = True

    def jail_replaced(self) -> None:
        self._usage, self._kernels_lost = Usage(), 0
        self._lose_state()

    async def run(self, channel: Channel, job: Job) -> Cell:
        if job.tools:
            channel.has_tools = channel.has_tools or asyncio.create_task(channel.ask({"type": "tools"}))
            await asyncio.shield(channel.has_tools)
        capture = Capture(self._limits, job.on_output)

        def listen(message: wire.Output | wire.Display | wire.Call, payload: bytes) -> None:
            if not isinstance(message, wire.Call):
                capture.take(message, payload)
            elif job.tools:
                job.tools.take(channel, message, payload)

        attempt = _Attempt(job, capture, time.perf_counter(), len(channel.jail.breaches))
        request = channel.begin(job.message, job.payload, listen)
        self._running.add(attempt)
        channel.jail.set_busy(True)
        try:
            attempt.timed_out = not await _finished_in_time(request, job)
        except asyncio.CancelledError:
            attempt.is_cancelled = True
        if attempt.is_cancelled or _leaves_work(request):
            cell = await self._conclude_to_the_end(channel, attempt, request)
        else:
            cell = await self._conclude(channel, attempt, request)
        if capture.failure:
            raise capture.failure
        return cell

    async def _conclude_to_the_end(self, channel: Channel, attempt: _Attempt, request: Request) -> Cell:
        """Also when it is cancelled, the code has to be stopped and its files copied."""
        concluding = asyncio.create_task(self._conclude(channel, attempt, request))
        try:
            await to_the_end(concluding)
        except asyncio.CancelledError:
            attempt.is_cancelled = True
        if not attempt.is_cancelled:
            return concluding.result()
        if not concluding.exception():  # the caller does not get this cell, so the next one has to tell
            self._loss_to_report |= not concluding.result().state_kept
            attempt.job.on_stop(concluding.result())
        raise asyncio.CancelledError

    async def _conclude(self, channel: Channel, attempt: _Attempt, request: Request) -> Cell:
        job, capture = attempt.job, attempt.capture
        try:
            await _stop(channel, request)
        finally:
            self._running.remove(attempt)
            channel.jail.set_busy(self.is_running)
        seconds = time.perf_counter() - attempt.started
        done, data = request.outcome.result() or (None, b"")
        before, self._usage = self._usage, channel.jail.usage()
        spent = max(0.0, self._usage.cpu_seconds - before.cpu_seconds)
        for each in (attempt, *self._running):  # a reading resets the meter, so overlapping jobs share it
            each.used = each.used.followed_by(
                Usage(each.used.cpu_seconds + spent, self._usage.peak_memory_mb)
            )
        state_kept = self._settle_state(job, done)
        status, error = self._judge(attempt, done, channel)
        if error and not state_kept:
            error = _with_note(error, STATE_LOST)
        # Nothing says which of two overlapping jobs wrote a file, so each of them gets it.
        overlapping = list(self._running)
        fetched = Fetched()
        with contextlib.suppress(GuestLost):
            fetched = await self._mirror.update(channel, done.files if done else None)
        for each in (attempt, *overlapping):
            each.files |= {artifact.name: artifact for artifact in fetched.artifacts}
        succeeded = status == "ok" and done is not None and done.result is not None
        return Cell(
            id=job.id,
            status=status,
            stdout=capture.stdout.text(),
            stderr=capture.stderr.text() + _omissions(capture, fetched),
            value=self._capped(done.result.value) if succeeded and done and done.result else None,
            data=_plain_data(data) if succeeded or "context" in job.message else None,
            error=error,
            exit_code=None if job.is_python else _shell_exit_code(done),
            state_kept=state_kept,
            artifacts=(
                *(file for file in attempt.files.values() if file.name in self._mirror.files),
                *(self._name(shown, channel, fetched) for shown in capture.displayed),
            ),
            dropped_bytes=capture.stdout.dropped + capture.stderr.dropped,
            seconds=seconds,
            cpu_seconds=None if attempt.used.peak_memory_mb is None else round(attempt.used.cpu_seconds, 3),
            peak_memory_mb=attempt.used.peak_memory_mb,
            lineage=done.result.lineage if done and done.result else "",
        )

    def _capped(self, value: str | None) -> str | None:
        """An honest guest has cut it already, with a note that takes a little more room."""
        return value and value[: self._limits.output_bytes + _NOTE_CHARACTERS]

    def _settle_state(self, job: Job, done: wire.Done | None) -> bool:
        """Whether the variables are still there. Each loss is reported once, by the first cell to notice."""
        died_here = done is None or (job.is_python and done.exit_code is not None)
        if died_here or (done and done.kernels_lost > self._kernels_lost):
            self._kernels_lost = done.kernels_lost if done else 0
            self._lose_state()
        lost, self._loss_to_report = self._loss_to_report or died_here, False
        self._has_state |= job.is_python and not died_here
        if job.is_python and not died_here and "function" not in job.message:
            self._has_variables, self.cells_run = True, self.cells_run + 1
        return not lost

    def _lose_state(self) -> None:
        self._loss_to_report |= self._has_state
        self._has_state = self._has_variables = False
        self.cells_run += 1

    def _judge(
        self, attempt: _Attempt, done: wire.Done | None, channel: Channel
    ) -> tuple[CellStatus, CellError | None]:
        job = attempt.job
        raised = done.result if done and done.result and done.result.error is not None else None
        failed = done is None or raised is not None or done.errno is not None or bool(done.exit_code)
        failed |= job.is_python and done is not None and done.result is None
        breaches = channel.jail.breaches[attempt.earlier_breaches :] if failed else ()
        if "memory" in breaches:
            message = f"The code used more than the limit of {self._limits.memory_mb:,} MB and was stopped."
            return "memory", CellError("MemoryError", message)
        if attempt.timed_out:
            message = f"The code ran for more than the limit of {job.timeout:g} s and was stopped."
            # The interrupt's traceback shows where the time went.
            where = raised.traceback.rpartition("KeyboardInterrupt")[0] if raised else ""
            return "timeout", CellError(
                "TimeoutError", message, where and f"{where}TimeoutError: {message}\n"
            )
        if breaches:
            return "crashed", CellError(
                "LimitError", f"The code passed the limit on {breaches[-1]} and was stopped."
            )
        if done is None:
            return "crashed", CellError("SandboxError", str(channel.loss()))
        if done.errno is not None:
            return "error", CellError("OSError", f"It could not be started: {done.reason}.")
        if raised:
            status: CellStatus = "memory" if str(raised.error).endswith("MemoryError") else "error"
            return status, CellError(str(raised.error), raised.message, raised.traceback)
        if job.is_python and done.result is None:
            return "crashed", CellError("Crash", f"Python {_how_it_ended(done.exit_code or 0)}.")
        if done.exit_code:
            return "error", CellError("CommandError", f"The command {_how_it_ended(done.exit_code)}.")
        return "ok", None

    def _name(self, shown: Displayed, channel: Channel, fetched: Fetched) -> Artifact:
        # A figure's SVG follows its PNG and shares its number.
        if (shown.kind, shown.ending) != ("figure", "svg"):
            self._shown[shown.kind] += 1
        while (name := f"{shown.kind}-{self._shown[shown.kind]}.{shown.ending}") in self._mirror.files:
            self._shown[shown.kind] += 1
        saved_as = (shown.saved_as or "").removeprefix(channel.workdir + "/")
        really_saved = any(artifact.name == saved_as for artifact in fetched.artifacts)
        return artifact_of(name, shown.snapshot, shown.kind, saved_as if really_saved else None)


async def _finished_in_time(request: Request, job: Job) -> bool:
    """The clock stands still while a person is being asked about a call."""
    left, excused = job.timeout, 0.0
    while not await finished(request, left):
        asked = job.tools.program.decisions.waited_seconds if job.tools else 0.0
        if asked - excused < _LEAST_EXTENSION:
            return False
        left, excused = asked - excused, asked
    return True


def _leaves_work(request: Request) -> bool:
    """Whether code is still to be stopped, or files to be copied."""
    if not request.outcome.done():
        return True
    outcome = request.outcome.result()
    return outcome is not None and bool(outcome[0].files)


async def _stop(channel: Channel, request: Request) -> None:
    """Interrupts, then kills, then gives up on the whole jail."""
    for force, grace in ((False, _INTERRUPT_GRACE), (True, _KILL_GRACE)):
        if not request.outcome.done():
            channel.tell({"type": "stop", "id": request.id, "force": force})
            await finished(request, grace)
    if not request.outcome.done():
        await channel.close("stopped answering")


def _with_note(error: CellError, note: str) -> CellError:
    return CellError(error.name, f"{error.message} {note}", error.traceback and f"{error.traceback}{note}\n")


def _how_it_ended(exit_code: int) -> str:
    if exit_code >= 0:
        return f"exited with status {exit_code}"
    with contextlib.suppress(ValueError):
        return f"was killed by {signal.Signals(-exit_code).name}"
    return f"was killed by signal {-exit_code}"


def _shell_exit_code(done: wire.Done | None) -> int:
    """As a shell reports it: 128 plus the signal for a command that was killed."""
    code = -9 if done is None else 126 if done.exit_code is None else done.exit_code
    return code if code >= 0 else 128 - code


def _plain_data(payload: bytes) -> Any:
    try:
        return json.loads(payload) if payload else None
    except (ValueError, RecursionError):
        return None


def _omissions(capture: Capture, fetched: Fetched) -> str:
    notes = ""
    if fetched.skipped:
        notes += (
            f"[{len(fetched.skipped)} file(s) could not be collected, among them {fetched.skipped[0]!r}]\n"
        )
    if capture.displays_dropped:
        notes += f"[{capture.displays_dropped} more figures or tables were not collected]\n"
    return notes
