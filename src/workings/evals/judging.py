"""Applies a case's checks to what the agent left, and then to its code on fresh data."""

import asyncio
import dataclasses
import hashlib
import io
import mimetypes
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from workings.evals.arena import STOPS_A_STEP
from workings.evals.checks import Attempt, Check
from workings.evals.checks.bench import Workbench
from workings.evals.faults import corrupted
from workings.evals.playing import Played, play
from workings.evals.records import CheckResult
from workings.evals.task import Case, content_of
from workings.grading.replay.script import actions_of, script_of
from workings.sandbox.sync import SandboxOptions
from workings.trace import keys
from workings.trace.recorded import Recorded
from workings.trace.records import Span
from workings.trace.transcript import FileRecord

FRESH = "fresh_data"
_ECHO_LINES = 3
_LOOKUPS = ("search_tools", "describe_tools")


def with_damage(case: Case) -> Case:
    damaged = [fault.target for fault in case.faults if fault.kind == "corrupt_file"]
    files = {name: corrupted(content_of(case.files[name])) for name in damaged}
    return dataclasses.replace(case, files={**case.files, **files})


def records_of(files: Mapping[str, bytes | str | Path]) -> dict[str, FileRecord]:
    records = {}
    for name, file in files.items():
        opener = partial(_opened, file)
        with opener() as content:
            sha256, size = hashlib.file_digest(content, "sha256").hexdigest(), content.seek(0, io.SEEK_END)
        media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
        records[name] = FileRecord(name, media_type, sha256, size, open=opener)
    return records


def _opened(file: bytes | str | Path) -> io.BufferedReader | io.BytesIO:
    return file.open("rb") if isinstance(file, Path) else io.BytesIO(content_of(file))


def attempt_of(
    case: Case, recorded: Recorded, inputs: Mapping[str, FileRecord], left: Mapping[str, FileRecord]
) -> Attempt:
    steps = [step for step in recorded.transcript.steps if step.ok is not False]
    actions = actions_of(script_of(recorded))
    return Attempt(
        question=case.question,
        answer=recorded.transcript.answer,
        status=recorded.trace.status,
        files={name: file for name, file in left.items() if not is_same(file, inputs.get(name))},
        _inputs=inputs,
        _shown=[file for step in steps for file in step.artifacts or () if file.kind != "file"],
        _script=[action for action in actions if action.span.attributes.get(keys.FAULT) not in STOPS_A_STEP],
        _called_tools=any(_is_a_call(span) for span in recorded.trace.spans),
    )


def _is_a_call(span: Span) -> bool:
    return span.kind == "tool" and span.attributes.get(keys.TOOL_NAME) not in _LOOKUPS


def is_same(file: FileRecord | None, other: FileRecord | None) -> bool:
    return bool(file and other and file.sha256 == other.sha256)


async def apply_checks(
    checks: Sequence[Check], attempt: Attempt, options: SandboxOptions, played: Played | None = None
) -> list[CheckResult]:
    async with Workbench(attempt, options, played) as bench:
        problems = [await check.problem(attempt, bench) for check in checks]
    return [
        CheckResult(check.name, problem is None, problem or "")
        for check, problem in zip(checks, problems, strict=True)
    ]


def _without_echoes(output: str, case: Case) -> str:
    """Printing a file back shows every value in it, and computes none."""
    texts = (file for file in case.files.values() if isinstance(file, str))
    for text in texts:
        if text.count("\n") >= _ECHO_LINES:
            output = output.replace(text.strip(), "")
    return output


async def on_fresh_data(
    case: Case, fresh: Case, attempt: Attempt, options: SandboxOptions
) -> CheckResult | None:
    """None where another seed changes the question too, or changes no file."""
    checks = [check for check in fresh.checks if check.follows_data]
    same_task = fresh.question == case.question and fresh.files.keys() == case.files.keys()
    if not (checks and same_task) or fresh.files == case.files:
        return None
    if not attempt._script:
        return CheckResult(FRESH, False, "No code ran, so nothing computes the result from the data.")
    inputs = await asyncio.to_thread(records_of, fresh.files)
    played = await play(attempt._script, inputs, options, charts=any(check.needs_charts for check in checks))
    again = dataclasses.replace(
        attempt,
        answer=_without_echoes(played.output, fresh),
        status="answered",
        files=played.files,
        _inputs=inputs,
        _shown=played.shown,
        _is_output=True,
    )
    failures = [
        each.message for each in await apply_checks(checks, again, options, played) if not each.passed
    ]
    if not failures:
        return CheckResult(FRESH, True)
    return CheckResult(FRESH, False, " ".join(["On other data:", failures[0], *played.errors[:1]]))
