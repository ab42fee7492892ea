"""The one codec between records and spans. `runs.py` puts the decoded spans together as a run."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from workings.records import (
    Activity,
    Artifact,
    Auditing,
    CellError,
    Claim,
    Environment,
    InputFile,
    ModelCall,
    NetworkRequest,
    RecordedRun,
    Staging,
    Step,
    Usage,
)
from workings.records.activity import Kind
from workings.records.artifact import Opener
from workings.records.derivation import Caution
from workings.trace import keys
from workings.trace.attributes import ACTIVITY, ENVIRONMENT, ERROR, OF_KIND, RUN, USAGE, Table
from workings.trace.shown import passages_data, shown_data
from workings.trace.spans import Span
from workings.trace.tool_json import readable

Files = Callable[[str], Opener]
"""Finds a stored file by its SHA-256."""

_CLAIM_FIELDS = tuple(field.name for field in dataclasses.fields(Claim) if field.init)
_BLANK_CLAIM: dict[str, Any] = {"text": "", "start": 0, "end": 0, "kind": "number", "status": "unverifiable"}
_FIRST_RULES = 1  # format version 1 did not name them


def encode(record: Activity | RecordedRun, kind: Kind | None = None) -> dict[str, Any]:
    """The fields that are set, as attributes. So a span can be written bit by bit, as its work goes on."""
    if isinstance(record, RecordedRun):
        return _written(record, RUN) | ({} if record.has_usage else {keys.UNRECORDED: ["usage"]})
    attributes = _written(record, OF_KIND.get(kind := kind or record.kind, ACTIVITY))
    if record.error:
        attributes |= _written(record.error, ERROR)
    if record.environment:
        attributes |= _written(record.environment, ENVIRONMENT)
    if keys.SHOWN in attributes:
        attributes[keys.SHOWN] = shown_data(attributes[keys.SHOWN])
    if keys.PASSAGES in attributes:
        attributes[keys.PASSAGES] = passages_data(attributes[keys.PASSAGES])
    if isinstance(record, Step) and kind == "execution" and record.code:
        attributes[keys.LANGUAGE] = record.language
    elif isinstance(record, ModelCall) and record.usage:
        attributes |= {key: getattr(record.usage, name) for key, (name, _) in USAGE.items()}
    elif isinstance(record, Auditing) and record.claims is not None:
        attributes[keys.CLAIMS] = [claim.to_json() for claim in record.claims]
    return attributes


def decode(span: Span, files: Files | None = None) -> Activity:
    own, table = span.attributes, OF_KIND.get(span.kind, ACTIVITY)
    fields = read(own, table)
    error, environment = read(own, ERROR), read(own, ENVIRONMENT)
    fields |= {
        "span_id": span.span_id,
        "parent_id": span.parent_id,
        "kind": span.kind,
        "name": span.name,
        "start": None if span.lacks("time") else span.start,
        "seconds": span.seconds,
        "status": _status(span, fields.get("status", "ok")),
        "error": CellError(**{"name": "", "message": ""} | error) if error else None,
        "environment": Environment(**environment) if environment else None,
        "inputs": tuple(_input(file, span, files) for file in _listed(span, "input")),
        "redacted": tuple(table[key][0] if key in table else key for key in own.get(keys.REDACTED, ())),
        "raw": {"attributes": own} | ({"events": list(map(vars, span.events))} if span.events else {}),
    }
    match span.kind:
        case "execution" | "edit" | "tool":
            return _step(span, fields, files)
        case "staging":
            return Staging(**fields)
        case "model":
            return ModelCall(**fields, usage=usage_of(span))
        case "network":
            return NetworkRequest(**fields)
        case "audit":
            fields.setdefault("rules", _FIRST_RULES)
            return Auditing(**fields, claims=claims_of(span))
    return Activity(**fields)


def read(attributes: Mapping[str, Any], table: Table) -> dict[str, Any]:
    fields = {}
    for key in table.keys() & attributes.keys():
        name, reader = table[key]
        if attributes[key] is not None and (value := reader(attributes[key])) is not None:
            fields[name] = value
    return fields


def usage_of(span: Span) -> Usage | None:
    fields = read(span.attributes, USAGE)
    return Usage(**fields) if "input_tokens" in fields or "output_tokens" in fields else None


def claims_of(span: Span) -> tuple[Claim, ...] | None:
    """Where content is not stored, a claim has only its place and its status."""
    if (stored := span.attributes.get(keys.CLAIMS)) is None:
        return None
    return tuple(map(_claim, stored))


def _claim(data: Mapping[str, Any]) -> Claim:
    fields = _BLANK_CLAIM | {name: data[name] for name in _CLAIM_FIELDS if data.get(name) is not None}
    fields |= {name: tuple(fields[name]) for name in ("chain", "place") if name in fields}
    fields["cautions"] = tuple(
        Caution(each["kind"], each.get("message", ""), each.get("step"))
        for each in fields.get("cautions", ())
    )
    return Claim(**fields)


def run_status(root: Span) -> str:
    if root.end is None:
        return root.status
    if stated := root.attributes.get(keys.RUN_STATUS):
        return str(stated)
    if root.kind == "agent" and root.status == "ok":
        return "answered" if root.attributes.get(keys.OUTPUT) else "no_answer"
    return root.status


def file_data(file: Artifact, role: str) -> dict[str, Any]:
    """As a span lists it."""
    data = file.to_json() | {"role": role, "stored": file.is_stored}
    data["read_options"] = (file.read_options or None) if isinstance(file, InputFile) else None
    return {name: value for name, value in data.items() if value is not None}


def step_data(step: Step) -> dict[str, Any]:
    """As evidence: in the transcript format, and in an export that carries earlier turns along."""
    return {
        "code": step.code,
        "output": step.output,
        "ok": step.ok,
        "language": step.language if step.is_code else "profile",
        "span_id": step.span_id or None,
        "cut": step.cut,
        "artifacts": None if step.artifacts is None else [file_data(f, "output") for f in step.artifacts],
        "more_files": step.more_files,
        "tool": step.tool if step.language == "tool" else None,
        "outdated": step.outdated,
    }


def step_from(data: Mapping[str, Any], files: Files | None) -> Step:
    listed = data["artifacts"]
    fields = {name: value for name, value in data.items() if value is not None}
    fields["artifacts"] = None if listed is None else tuple(_output(file, files) for file in listed)
    fields["language"] = "tool" if data["tool"] else data["language"]
    return Step(**fields)


def _written(record: Any, table: Table) -> dict[str, Any]:
    defaults = record.__dataclass_fields__
    values = ((key, name, getattr(record, name)) for key, (name, _) in table.items())
    return {key: value for key, name, value in values if value != defaults[name].default}


def _status(span: Span, stated: str) -> str | None:
    if span.end is None:
        return span.status
    if span.lacks("outcome"):
        return None
    if stated in ("timeout", "memory", "crashed"):
        return stated
    return span.status if stated == "ok" else "error"


def _step(span: Span, fields: dict[str, Any], files: Files | None) -> Step:
    has_ended, status, error = span.end is not None, fields["status"], fields["error"]
    if span.kind == "execution":
        stated = span.attributes.get(keys.LANGUAGE)
        fields["language"] = stated if stated in ("shell", "sql") else "python"
    else:
        fields["language"] = span.kind
    if span.kind == "tool":
        fields.setdefault("tool", span.name)
    if has_ended and not span.lacks("output"):
        parts = [fields.get(name) for name in ("stdout", "stderr", "value", "result")]
        parts = parts if any(part not in (None, "") for part in parts) else [fields.get("said")]
        texts = [part if isinstance(part, str) else readable(part) for part in parts if part is not None]
        if error and (
            error.traceback or not any(error.name in text and error.message in text for text in texts)
        ):
            texts.append(error.traceback or str(error))
        fields["output"] = "\n".join(text.rstrip("\n") for text in texts if text)
    if has_ended and keys.ARTIFACTS in span.attributes:
        fields["artifacts"] = tuple(_output(file, files) for file in _listed(span, "output"))
    return Step(
        **fields,
        ok=status == "ok" if has_ended and status else None,
        cut=bool(fields.get("dropped_bytes") or set(fields["redacted"]) - {"shown", "passages"}),
        more_files=span.lacks("files"),
    )


def _listed(span: Span, role: str) -> list[Mapping[str, Any]]:
    return [file for file in span.attributes.get(keys.ARTIFACTS, ()) if file["role"] == role]


def _file_fields(file: Mapping[str, Any], files: Files | None) -> dict[str, Any]:
    fields = {name: file[name] for name in ("name", "media_type", "sha256", "size")}
    opener = files(file["sha256"]) if files and file.get("stored") else None
    return fields | {"kind": file.get("kind", "file"), "saved_as": file.get("saved_as"), "opener": opener}


def _output(file: Mapping[str, Any], files: Files | None) -> Artifact:
    return Artifact(**_file_fields(file, files))


def _input(file: Mapping[str, Any], span: Span, files: Files | None) -> InputFile:
    options = file["read_options"] if isinstance(file.get("read_options"), Mapping) else {}
    return InputFile(**_file_fields(file, files), read_options=options, span_id=span.span_id)
