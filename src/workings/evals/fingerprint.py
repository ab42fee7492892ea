"""A suite's hash. It changes with what is asked, given or checked, and not with the seed."""

import dataclasses
import hashlib
import inspect
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from workings.evals.suite import Suite
from workings.evals.task import Task, case_of, generated

if TYPE_CHECKING:
    from workings.tools.toolbox import Toolbox


def suite_hash(suite: Suite) -> str:
    """Also finds a task that is not valid, before any trial has been paid for."""
    return _hash(map(_sample, sorted(suite.tasks, key=lambda task: task.id)))


def catalog_hash(tools: "Toolbox") -> str:
    """Of what a model can learn of the tools. None of them is called."""
    listed = sorted(tools.list(), key=lambda tool: tool.name)
    return _hash((t.name, t.description, t.input_schema, t.output_schema, t.read_only) for t in listed)


def _sample(task: Task) -> dict[str, object]:
    sample = generated(task, f"hash/{task.id}")
    parts = vars(sample) | {"files": case_of(sample, "").files}
    del parts["tools"]
    if (tools := sample.tools) is None:
        return parts
    try:
        return parts | {"tools": catalog_hash(tools)}
    finally:
        if tools is not task.tools:
            tools.close()


def _hash(values: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for value in values:
        for piece in _pieces(value):
            digest.update(b"%d:%s" % (len(piece), piece))
    return digest.hexdigest()[:16]


def _pieces(value: object) -> Iterator[bytes]:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = vars(value)
    if isinstance(value, Mapping):
        value = sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, list | tuple):
        yield b"%d" % len(value)
        for item in value:
            yield from _pieces(item)
    elif isinstance(value, bytes):
        yield value
    elif isinstance(value, os.PathLike):
        with open(value, "rb") as file:
            yield hashlib.file_digest(file, "sha256").digest()
    elif callable(value):
        try:
            yield inspect.getsource(value).encode(errors="replace")
        except (OSError, TypeError):
            yield str(getattr(value, "__qualname__", type(value).__qualname__)).encode()
    else:
        yield ascii(value).encode()
