"""Turns a recorded run into a task, so that a failure stays tested."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from workings.agent import Budget
from workings.errors import ConfigError, InputError, NotFoundError
from workings.evals.checks import parse_check
from workings.evals.loading.answers import check_for
from workings.evals.loading.writing import Files, described
from workings.evals.stored import load_plan
from workings.records import RecordedRun
from workings.replay.environment import limits_for
from workings.replay.script import Script, inputs_of, script_of
from workings.sandbox import Limits
from workings.store import Store


def task_from_trace(run: RecordedRun, store: Store, expected: Sequence[str] = ()) -> tuple[Files, list[str]]:
    """task.yaml and its files, with notes for the user. The run's own answer is never taken as right."""
    script = script_of(run)
    if not run.has_content or not run.question.strip():
        raise InputError(f"The question of the run {run.id} was not stored, so it cannot become a task.")
    limits, _ = limits_for(script, {})
    notes: list[str] = []
    is_doubted = bool(run.cautions) or any(claim.flagged for claim in run.claims)
    fields: dict[str, Any] = {
        "id": f"trace-{run.trace_id[:12]}",
        "question": "\n\n".join((*run.earlier_questions, run.question)),
        "files": _inputs(script, run),
        "checks": [*map(_check, expected), *([{"backed": True}] if is_doubted or not expected else [])],
        "limits": None if limits == Limits() else limits,
        "budget": _budget(run.budget),
    }
    if run.earlier_questions:
        notes.append("The run was part of a conversation. Its questions are joined: reword them as one.")
    if "asked" in run.root.redacted:
        notes.append("A secret was taken out of the question when it was stored.")
    if run.format and not fields["files"]:
        notes.append("The record holds no input files. Add any that the task needs under `files`.")
    if trial := _trial(run, store):
        fields |= trial
        notes.append("The run was a trial. Its task's checks, faults and canaries are not in the trace.")
    if not (expected or is_doubted or run.failed):
        notes.append(
            "The audit has nothing against this run, so the task may pass it. Add the right result as a check."
        )
    return described(fields), notes


def _check(value: str) -> dict[str, Any]:
    if not value.strip():
        raise InputError("--expect needs a number or some text.")
    parse_check(check := check_for(value))
    return check


def _inputs(script: Script, run: RecordedRun) -> dict[str, bytes]:
    files = {}
    for given in inputs_of(script):
        if not given.is_stored:
            raise InputError(
                f"The input {given.name} of the run {run.id} was not stored, and a task needs it."
            )
        files[given.name] = given.read()
    return files


def _budget(recorded: object) -> Budget | None:
    with contextlib.suppress(ConfigError, TypeError):  # an imported trace may hold anything
        if isinstance(recorded, Mapping) and (budget := Budget(**recorded)) != Budget():
            return budget
    return None


def _trial(run: RecordedRun, store: Store) -> dict[str, str]:
    """The id and category that a trial's tags lead to."""
    tags = dict(str(tag).partition("=")[::2] for tag in run.tags)
    if not (tags.get("eval") and tags.get("task")):
        return {}
    fields = {"id": f"{tags['task'][:180]}-{run.trace_id[:8]}".replace("/", "-")}
    with contextlib.suppress(NotFoundError):  # the evaluation may have been deleted
        if category := load_plan(store, tags["eval"]).tasks.get(tags["task"]):
            fields["category"] = category
    return fields
