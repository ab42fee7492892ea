"""A suite's hash. It changes with what is asked, given or checked, and not with the seed."""

import dataclasses
import hashlib
import inspect
import os
from collections.abc import Iterator, Mapping

from workings.evals.suite import Suite
from workings.evals.task import case_of, generated


def suite_hash(suite: Suite) -> str:
    """Also finds a task that is not valid, before any trial has been paid for."""
    digest = hashlib.sha256()
    for task in sorted(suite.tasks, key=lambda task: task.id):
        sample = generated(task, f"hash/{task.id}")
        parts = vars(sample) | {"files": case_of(sample, "").files}
        for piece in _pieces(parts):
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
