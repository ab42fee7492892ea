"""Arguments and results as plain data."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from workings.tools.tool import Binary

_SIGNATURES = {
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
    b"%PDF": "application/pdf",
    b"PK\x03\x04": "application/zip",
}


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """With `change` applied to all that is no list or dictionary."""
    if isinstance(value, dict):
        return {key: mapped(item, change) for key, item in value.items()}
    return [mapped(item, change) for item in value] if isinstance(value, list) else change(value)


def binary(data: bytes) -> Binary:
    known = (kind for start, kind in _SIGNATURES.items() if data.startswith(start))
    return Binary(data, next(known, "application/octet-stream"))


def plain(value: Any) -> Any:
    """What a Python function returned, as JSON data that may hold `Binary`."""
    if value is None or type(value) in (str, int, float, bool) or isinstance(value, Binary):
        return value
    if isinstance(value, bytes | bytearray | memoryview):
        return binary(bytes(value))
    if isinstance(value, Mapping):
        return {key if isinstance(key, str) else str(plain(key)): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return plain(value.model_dump())
    if hasattr(value, "columns") and hasattr(value, "to_dict"):
        return plain(value.to_dict("records"))
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value, fallback=repr)
