"""What our exports carry so that they audit as the run did, and the checks on it when it is read back."""

import base64
import hashlib
from typing import Any

from workings.errors import InputError, WorkingsError
from workings.records import RecordedRun
from workings.trace import keys
from workings.trace.codec import file_data, step_data
from workings.trace.formats.builder import Builder
from workings.trace.formats.fields import bounded, count, dollars, from_base64, objects, parsed, text_of

FILES = "workings.export.files"  # on a root: {sha256: base64}
_MOST_CARRIED = 200
_MAX_CARRIED_BYTES = 32 << 20

# OTLP carries these as JSON text.
_LISTS_OF_TEXT = (keys.TAGS, keys.REDACTED, keys.UNRECORDED, keys.EARLIER_QUESTIONS, keys.FINISH_REASONS)
_LISTS_OF_OBJECTS = (*keys.REPEATING, keys.ARTIFACTS, keys.CLAIMS, keys.EARLIER_STEPS, keys.EARLIER_ANSWERS)
_OBJECTS = (keys.LIBRARIES, keys.LIMITS, keys.BUDGET)
_COUNTS = (keys.INPUT_TOKENS, keys.OUTPUT_TOKENS, keys.CACHE_READ_TOKENS, keys.CACHE_WRITE_TOKENS)


def context_of(run: RecordedRun, *, profiles: bool = False) -> dict[str, Any]:
    """Root attributes for the evidence that lies outside the trace: the conversation's earlier turns."""
    own = {activity.span_id for activity in run.activities}
    steps = [
        step_data(step)
        for step in run.earlier_steps
        if step.span_id not in own or (profiles and step.language != "tool")
    ]
    unlisted = [file for file in run.inputs if profiles or file.span_id not in own]
    found = {
        keys.EARLIER_QUESTIONS: list(run.earlier_questions),
        keys.EARLIER_ANSWERS: [vars(answer) for answer in run.earlier_answers],
        keys.EARLIER_STEPS: steps,
        keys.NOT_AN_ANSWER: not run.answered,
        keys.ARTIFACTS: [file_data(file, "input") for file in (*run.root.inputs, *unlisted) if unlisted],
    }
    return {key: value for key, value in found.items() if value}


def context_after(turn: RecordedRun) -> dict[str, Any]:
    """Root attributes for the turn that follows this one."""
    return {
        keys.EARLIER_QUESTIONS: [*turn.earlier_questions, turn.question],
        keys.EARLIER_ANSWERS: [vars(answer) for answer in turn.answers] or None,
        keys.EARLIER_STEPS: [step_data(step) for step in (*turn.earlier_steps, *turn.steps)][-_MOST_CARRIED:],
        keys.ARTIFACTS: [file_data(file, "input") for file in turn.inputs] or None,
    }


def carried_files(run: RecordedRun) -> dict[str, str]:
    """The files that the steps made, newest first, while there is room. The user's own files stay behind."""
    carried: dict[str, str] = {}
    room = _MAX_CARRIED_BYTES
    for step in reversed((*run.earlier_steps, *run.steps)):
        for file in step.artifacts or ():
            if file.is_stored and file.size <= room and file.sha256 not in carried:
                try:
                    carried[file.sha256] = base64.b64encode(file.read()).decode()
                except WorkingsError:
                    continue  # it will read as not stored, which is true
                room -= file.size
    return carried


def restored(run: Builder, attributes: Any) -> dict[str, Any]:
    """Anyone may have written these, so each that we compute with is brought to its shape."""
    found = dict(bounded(attributes)) if isinstance(attributes, dict) else {}
    if isinstance(files := parsed(found.pop(FILES, None)), dict):
        contents = (from_base64(data) or b"" for data in files.values())
        run.contents |= {hashlib.sha256(content).hexdigest(): content for content in contents}
    for key in found.keys() & {
        *_LISTS_OF_TEXT,
        *_LISTS_OF_OBJECTS,
        *_OBJECTS,
        keys.NETWORK,
        keys.TOOL_ARGUMENTS,
    }:
        value = found[key] = bounded(parsed(found[key]))
        if key in _LISTS_OF_TEXT:
            found[key] = [text_of(item) for item in (value if isinstance(value, list) else [value])]
        elif (key in _OBJECTS and not isinstance(value, dict)) or (
            key in _LISTS_OF_OBJECTS and not isinstance(value, list)
        ):
            del found[key]  # cut to fit on the way out
    found |= {key: count(found[key]) for key in _COUNTS if key in found}
    found[keys.COST] = dollars(found.get(keys.COST))
    found[keys.CLAIMS] = None  # a verdict that comes with a record is not taken on trust
    if keys.ARTIFACTS in found:
        found[keys.ARTIFACTS] = _files(run, objects(found, keys.ARTIFACTS))
    if keys.EARLIER_STEPS in found:
        found[keys.EARLIER_STEPS] = [_step(run, step) for step in objects(found, keys.EARLIER_STEPS)]
    if keys.EARLIER_ANSWERS in found:
        found[keys.EARLIER_ANSWERS] = [_answer(said) for said in objects(found, keys.EARLIER_ANSWERS)]
    return {key: value for key, value in found.items() if value is not None}


def _answer(said: Any) -> dict[str, Any]:
    before = {name: count(said.get(name)) or 0 for name in ("questions", "steps")}
    return {"text": text_of(said.get("text"))} | before


def _files(run: Builder, files: list[Any]) -> list[dict[str, Any]]:
    if not all(isinstance(file.get("name"), str) for file in files):
        raise InputError("one of its files has no name")
    return [
        file
        | {name: text_of(file.get(name)) for name in ("media_type", "sha256", "role")}
        | {"size": count(file.get("size")) or 0, "stored": text_of(file.get("sha256")) in run.contents}
        for file in files
    ]


def _step(run: Builder, step: Any) -> dict[str, Any]:
    optional = {
        name: None if step.get(name) is None else text_of(step[name])
        for name in ("output", "span_id", "tool")
    }
    return optional | {
        "code": text_of(step.get("code")),
        "ok": step["ok"] if isinstance(step.get("ok"), bool) else None,
        "language": step["language"]
        if step.get("language") in ("shell", "sql", "edit", "profile")
        else "python",
        "cut": bool(step.get("cut")),
        "outdated": bool(step.get("outdated")),
        "more_files": bool(step.get("more_files")),
        "artifacts": None if step.get("artifacts") is None else _files(run, objects(step, "artifacts")),
    }
