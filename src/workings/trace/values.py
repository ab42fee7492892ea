"""Turns any value into a private, redacted copy that is plain JSON data."""

import dataclasses
import numbers
from collections.abc import Mapping
from enum import Enum
from typing import Any

from workings.trace.redaction import Redactor, is_secret_field, mark

_MAX_DEPTH = 64
_MAX_INTEGER_BITS = 14_000  # Python refuses to write a longer integer as decimal text


class Cleaner:
    """Cleans values, and remembers whether a secret was taken out of any."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._inside: set[int] = set()
        self.redacted = False

    def text(self, text: str) -> str:
        cleaned = self._redactor.redact(text)
        self.redacted |= cleaned != text
        return cleaned

    def value(self, value: Any) -> Any:
        if isinstance(value, Enum):
            return self.value(value.value)
        if isinstance(value, str):
            return self.text(value)
        if value is None or isinstance(value, bool | float):
            return value
        if isinstance(value, int | numbers.Integral):
            return int(value) if int(value).bit_length() < _MAX_INTEGER_BITS else hex(value)
        if isinstance(value, bytes | bytearray | memoryview):
            return f"<{len(value)} bytes>"
        if id(value) in self._inside or len(self._inside) >= _MAX_DEPTH:
            return "<nested too deeply>"
        self._inside.add(id(value))
        try:
            return self._compound(value)
        finally:
            self._inside.remove(id(value))

    def _compound(self, value: Any) -> Any:
        if isinstance(value, dict | Mapping):
            return {self.text(str(name)): self._field(str(name), item) for name, item in value.items()}
        if isinstance(value, list | tuple | set | frozenset):
            return [self.value(item) for item in value]
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            shown = (field.name for field in dataclasses.fields(value) if field.repr)
            return {name: self._field(name, getattr(value, name)) for name in shown}
        return float(value) if isinstance(value, numbers.Real) else self.text(str(value))

    def _field(self, name: str, value: Any) -> Any:
        if isinstance(value, str) and is_secret_field(name, value):
            self.redacted = True
            return mark("secret")
        return self.value(value)
