"""Turns a recorded run into a task, so that a failure stays tested."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from workings.agent import Budget
from workings.errors import ConfigError, InputError, NotFoundError
from workings.evals.checks import parse_check
from workings.evals.loading.answers import check_for
from workings.evals.loading.writing import described, new_folder, write_files
from workings.evals.stored import load_plan
from workings.grading.replay.environment import limits_for
from workings.grading.replay.script import Script, inputs_of, script_of
from workings.sandbox import Limits
from workings.trace import keys
from workings.trace.recorded import Recorded

_NO_CHECK = """\
# This task is refused until it has a check, such as:
#   checks:
#     - number: 12.5
#     - text: West
checks: []
"""


def task_from_trace(run: Recorded, folder: Path, expected: Sequence[str] = ()) -> list[str]:
    """Writes task.yaml and its files, and gives notes for the user. The run's own answer is never used."""
    transcript, root, script = run.transcript, run.trace.root.attributes, script_of(run)
    if root.get(keys.NO_CONTENT) or not transcript.question.strip():
        raise InputError(f"The question of the run {run.id} was not stored, so it cannot become a task.")
    limits, _ = limits_for(script, {})
    notes: list[str] = []
    fields: dict[str, Any] = {
        "id": f"trace-{run.trace.id[:12]}",
        "question": "\n\n".join((*transcript.earlier_questions, transcript.question)),
        "files": _inputs(script, run),
        "checks": [_check(value) for value in expected],
        "limits": None if limits == Limits() else limits,
        "budget": _budget(root.get(keys.BUDGET)),
    }
    if transcript.earlier_questions:
        notes.append("The run was part of a conversation. Its questions are joined: reword them as one.")
    if keys.INPUT in root.get(keys.REDACTED, ()):
        notes.append("A secret was taken out of the question when it was stored.")
    if run.format and not fields["files"]:
        notes.append("The record holds no input files. Add any that the task needs under `files`.")
    if trial := _trial(run):
        fields |= trial
        notes.append("The run was a trial. Its task's checks, faults and canaries are not in the trace.")
    with new_folder(folder):
        write_files(folder, described(fields, "" if expected else _NO_CHECK))
    return notes


def _check(value: str) -> dict[str, Any]:
    if not value.strip():
        raise InputError("--expect needs a number or some text.")
    parse_check(check := check_for(value))
    return check


def _inputs(script: Script, run: Recorded) -> dict[str, bytes]:
    files = {}
    for given in inputs_of(script):
        if given.file is None or given.is_missing:
            raise InputError(
                f"The input {given.name} of the run {run.id} was not stored, and a task needs it."
            )
        files[given.name] = given.file.read()
    return files


def _budget(recorded: object) -> Budget | None:
    with contextlib.suppress(ConfigError, TypeError):  # an imported trace may hold anything
        if isinstance(recorded, Mapping) and (budget := Budget(**recorded)) != Budget():
            return budget
    return None


def _trial(run: Recorded) -> dict[str, str]:
    """The id and category that a trial's tags lead to."""
    tags = dict(str(tag).partition("=")[::2] for tag in run.trace.root.attributes.get(keys.TAGS, ()))
    if not (tags.get("eval") and tags.get("task")):
        return {}
    fields = {"id": f"{tags['task'][:180]}-{run.trace.id[:8]}".replace("/", "-")}
    with contextlib.suppress(NotFoundError):  # the evaluation may have been deleted
        if run.store and (category := load_plan(run.store, tags["eval"]).tasks.get(tags["task"])):
            fields["category"] = category
    return fields
