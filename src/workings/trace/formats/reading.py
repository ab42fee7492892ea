"""Recognises the format of each record, and reads it."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from workings.errors import InputError
from workings.trace.formats import transcripts
from workings.trace.formats.documents import BadRecord, decoded, documents
from workings.trace.recorded import Recorded


def read_file(path: str | Path) -> Iterator[Recorded | BadRecord]:
    with open(path, "rb") as stream:
        yield from read_stream(stream, str(path))


def read_stream(stream: "io.BufferedReader[Any]", source: str) -> Iterator[Recorded | BadRecord]:
    for item in documents(decoded(stream), source):
        try:
            yield from [item] if isinstance(item, BadRecord) else read_object(item.value)
        except InputError as error:
            yield BadRecord(source, item.line, str(error))


def read_object(value: object) -> list[Recorded]:
    if isinstance(value, dict) and transcripts.recognises(value):
        return [transcripts.read(value)]
    raise InputError("it is not a run in a format that we know")
