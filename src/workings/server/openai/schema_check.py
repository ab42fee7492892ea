"""A program that finds the faults in a client's JSON Schema or, given an `answer`, in that.

A pattern or a nest of references can take for ever, and only a process can be stopped in the middle of either.
It reads one JSON object, writes a JSON list of sentences, and imports nothing of this package, to start quickly.
"""

import contextlib
import json
import math
import sys
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import regex
from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from pydantic_core import SchemaValidator
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

_MOST_FAULTS = 10
_MEMORY_BYTES = 1 << 30
# jsonschema passes these unread, and a client's pydantic model would then refuse them.
_FORMATS = {"date-time": "datetime", "time": "time", "duration": "timedelta"}


def faults_in_schema(schema: dict[str, Any]) -> list[str]:
    kind: Any = validators.validator_for(
        {"$schema": str(schema.get("$schema"))}, default=Draft202012Validator
    )
    patterns = FormatChecker(())
    patterns.checks("regex", regex.error)(lambda text: not isinstance(text, str) or bool(regex.compile(text)))
    try:
        kind.check_schema(schema, format_checker=patterns)
    except SchemaError as error:
        return [_described(error)]
    if schema.get("type", "object") != "object":
        return ['Its type must be "object".']
    root = specification_with(schema.get("$schema", ""), default=DRAFT202012).create_resource(schema)
    if lost := next(_lost_references(root, Registry().resolver_with_root(root)), None):
        return [f"The reference {lost!r:.200} is to nothing in the schema. Other schemas are never fetched."]
    faults_in_answer(schema, {})  # a reference that leads back to itself shows here
    return []


def faults_in_answer(schema: dict[str, Any], answer: Any) -> list[str]:
    kind = validators.validator_for(schema, default=Draft202012Validator)
    formats = FormatChecker()
    for name, core_type in _FORMATS.items():
        formats.checks(name, ValueError)(partial(_is_a, core_type))
    # Without `$schema`, or a reference to the root would go back to the class that lacks our `pattern`.
    schema = {key: value for key, value in schema.items() if key != "$schema"}
    extended = validators.extend(kind, {"pattern": _pattern})  # type: ignore[no-untyped-call]
    # With a registry of its own, it never fetches a schema that a reference names.
    errors = extended(schema, registry=Registry(), format_checker=formats).iter_errors(answer)
    return [_described(best_match([error])) for error in islice(errors, _MOST_FAULTS)]


def _lost_references(part: Any, resolver: Any) -> Iterator[str]:
    for key in ("$ref", "$dynamicRef"):
        if isinstance(part.contents, dict) and key in part.contents:
            try:
                if not isinstance(resolver.lookup(part.contents[key]).contents, dict | bool):
                    yield part.contents[key]
            except Unresolvable:
                yield part.contents[key]
    for inner in part.subresources():
        yield from _lost_references(inner, resolver.in_subresource(inner))


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[ValidationError]:
    r"""Python's own `re` lacks `\p{L}` and `(?<name>...)`, which JSON Schema has."""
    if isinstance(value, str) and not regex.search(pattern, value):
        yield ValidationError(f"{value!r:.100} does not match {pattern!r}")


def _is_a(core_type: str, value: object) -> bool:
    if isinstance(value, str):
        SchemaValidator({"type": core_type}).validate_json(json.dumps(value), strict=True)
    return True


def _described(error: Any) -> str:
    message = (
        error.message if len(error.message) <= 300 else f"{error.message[:140]} ... {error.message[-140:]}"
    )
    return f"At {error.json_path[:200]}: {message}."


def _limit_this_process(cpu_seconds: float) -> None:
    import resource

    # The system ends it, also if the server is gone, and a busy machine does not count against the schema.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    used = resource.getrusage(resource.RUSAGE_SELF)
    seconds = math.ceil(used.ru_utime + used.ru_stime + cpu_seconds)
    for limit, most in ((resource.RLIMIT_CPU, seconds), (resource.RLIMIT_AS, _MEMORY_BYTES)):
        with contextlib.suppress(ValueError, OSError):  # it is lower already, or macOS has no such limit
            resource.setrlimit(limit, (most, most))


def main(cpu_seconds: float) -> None:
    if sys.platform != "win32":  # there, only the caller's clock ends it
        _limit_this_process(cpu_seconds)
    given = json.load(sys.stdin)
    try:
        if "answer" in given:
            faults = faults_in_answer(given["schema"], json.loads(given["answer"]))
        else:
            faults = faults_in_schema(given["schema"])
    except RecursionError:
        faults = ["It is nested too deeply, or a reference leads back to itself."]
    json.dump(faults, sys.stdout)


if __name__ == "__main__":
    main(float(sys.argv[1]))
