"""One replay from end to end, recorded as a trace of its own."""

import asyncio
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from workings.errors import InputError
from workings.grading.audit import audit_transcript
from workings.grading.replay.environment import changed_versions, limits_for
from workings.grading.replay.figures import Reader
from workings.grading.replay.inputs import read_stand_ins, with_stand_ins
from workings.grading.replay.paths import paths_read, relocator
from workings.grading.replay.perturbation import ROUNDS, Perturbation, Round
from workings.grading.replay.recorded_tools import recorded_tools
from workings.grading.replay.results import ClaimResult, Replay, RoundResult, Status, StepResult
from workings.grading.replay.runner import Playback, Runner
from workings.grading.replay.script import Script, actions_of, check_has_code, inputs_of, script_of
from workings.grading.replay.steps import compare_step
from workings.sandbox import Artifact, AsyncSandbox
from workings.sandbox.names import USUAL_WORKDIR
from workings.store import open_store
from workings.trace import keys
from workings.trace.recorded import Recorded
from workings.trace.recorder import LiveSpan, Recorder
from workings.trace.transcript import FileRecord

_WORST_FIRST: tuple[Status, ...] = ("missing_input", "broke", "differs", "unverifiable")


@dataclass(frozen=True)
class Request:
    stand_ins: Sequence[str] = ()
    """Each is `FILE` or `NAME=FILE`."""
    perturb: bool = False
    limits: Mapping[str, Any] = field(default_factory=dict)
    """Those that the user set."""
    sandbox: Mapping[str, Any] = field(default_factory=dict)
    """Further options of the sandbox. None of these is ever taken from the trace."""
    on_progress: Callable[[str], None] = lambda text: None
    uploads: Sequence[tuple[str | None, FileRecord]] = ()
    """Stand-ins that are already at hand, each with the name of its input if that is known."""


async def replay(run: Recorded, request: Request) -> Replay:
    script = script_of(run)
    actions = actions_of(script)
    if not actions:
        raise InputError(f"The run {run.id} ran no code, so there is nothing to replay.")
    check_has_code(script, run)
    limits, notes = limits_for(script, request.limits)
    stand_ins = [*read_stand_ins(request.stand_ins, limits.upload_mb), *request.uploads]
    script, new_inputs = with_stand_ins(script, stand_ins)
    claims = await asyncio.to_thread(audit_transcript, run.transcript)
    open_sandbox = partial(
        AsyncSandbox, limits=limits, tools=recorded_tools(run.trace, script), **request.sandbox
    )
    profiled = {claim.span_id for claim in claims if claim.span_id}

    async def play(span: LiveSpan, change: str | None = None) -> Round:
        title, count = f"Changing {change}" if change else "Replaying", itertools.count(1)
        playback = await Runner(open_sandbox, span, profiled, change).play(
            script, lambda: request.on_progress(f"{title}: step {next(count)} of {len(actions)}")
        )
        return Round(change or "", playback, Reader(run.transcript, claims, playback))

    about = {keys.INPUT: f"replay {run.id}", keys.REPLAY_OF: run.trace.id}
    with Recorder(run.store or open_store()).start("replay", "sandbox", about) as root:
        baseline = await play(root)
        steps = _compare_steps(script, baseline.playback)
        results = [baseline.reader.compare(claim, steps) for claim in claims]
        missing = _missing(script, steps)
        rounds: tuple[RoundResult, ...] = ()
        if request.perturb and (missing or not inputs_of(script)):
            notes.append("Nothing was perturbed: the run's input files are not there to change.")
        elif request.perturb:
            played = []
            for name in ROUNDS:
                with root.child(f"perturb {name}", "sandbox", {keys.INTERNAL: True}) as span:
                    played.append(await play(span, name))
            perturbation = Perturbation(script, baseline, played)
            judge = partial(perturbation.judge, answer=run.transcript.answer, new_data=bool(new_inputs))
            results = [judge(claim, result) for claim, result in zip(claims, results, strict=True)]
            rounds = perturbation.results()
        status = "missing_input" if missing else _status(steps, results)
        outcome = Replay(
            id=run.id,
            trace_id=root.trace_id,
            status="repeated" if new_inputs and status not in ("missing_input", "broke") else status,
            steps=tuple(steps),
            claims=tuple(results),
            new_inputs=tuple(new_inputs),
            missing_inputs=tuple(missing),
            versions=changed_versions(script, baseline.playback.info),
            rounds=rounds,
            notes=tuple(notes),
            artifacts=_made(baseline.playback),
        )
        root.set({keys.REPLAY_STATUS: outcome.status, keys.REPLAY_CLAIMS: [asdict(each) for each in results]})
        if outcome.status in ("broke", "missing_input"):
            root.end(f"The replay ended as {outcome.status}.")
    return outcome


def _compare_steps(script: Script, playback: Playback) -> list[StepResult]:
    lacks_input = any(item.is_missing for item in inputs_of(script))
    relocate = relocator(script, USUAL_WORKDIR)
    results = []
    for action in actions_of(script):
        cell = playback.cells[action.span.span_id]
        results.append(compare_step(action, cell, relocate, lacks_input=lacks_input))
        lacks_input |= results[-1].status == "missing_input"
    return results


def _missing(script: Script, steps: Sequence[StepResult]) -> list[str]:
    there = {item.name for item in inputs_of(script) if not item.is_missing}
    missing = [item.name for item in inputs_of(script) if item.is_missing]
    if any(step.status == "missing_input" for step in steps):
        missing += [name for name in paths_read(script).values() if name not in there]
    return list(dict.fromkeys(missing))


def _status(steps: Sequence[StepResult], claims: Sequence[ClaimResult]) -> Status:
    found = {step.status for step in steps}
    if any(claim.status == "differs" for claim in claims):
        found.add("differs")
    return next((status for status in _WORST_FIRST if status in found), "reproduced")


def _made(playback: Playback) -> tuple[Artifact, ...]:
    """The charts and files, apart from files that were deleted again and charts that were half drawn."""
    left = {file.name for file in playback.files}
    made = {
        item.name: item
        for cell in playback.cells.values()
        for item in cell.artifacts
        if (item.name in left if item.kind == "file" else cell.ok)
    }
    return tuple(made.values())
