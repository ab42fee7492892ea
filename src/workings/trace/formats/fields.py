"""Reads fields of JSON data that someone else wrote, where a key may be missing or null."""

import base64
import binascii
import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from workings.errors import InputError, LimitError

Data = Mapping[str, Any]

MAX_DEPTH = 100
_LATEST = (1 << 63) - (1 << 40)  # the store keeps nanoseconds in 64 bits
_COLOURS = re.compile(r"\x1b\[[0-9;]*[mK]")
_SNAKE = re.compile(r"_([a-z])")
_JSON_NAMES = {dict: "an object", list: "a list", str: "text", bool: "true or false", type(None): "null"}


def get(data: Any, *names: str) -> Any:
    """The first of these fields that has a value, whether it is spelled in snake_case or camelCase."""
    if isinstance(data, dict):
        for name in names:
            if (value := data.get(name)) is not None or (value := data.get(_camel(name))) is not None:
                return value
    return None


@lru_cache(maxsize=512)
def _camel(name: str) -> str:
    return _SNAKE.sub(lambda match: match[1].upper(), name)


def objects(data: Any, *names: str) -> list[Data]:
    """A field that has to be a list of objects, if it is there."""
    value = get(data, *names)
    if value is None:
        return []
    if not isinstance(value, list):
        raise InputError(f"`{names[0]}` must be a list, not {described(value)}")
    for number, item in enumerate(value, 1):
        if not isinstance(item, dict):
            raise InputError(f"item {number} of `{names[0]}` must be an object, not {described(item)}")
    return value


def described(value: Any) -> str:
    return _JSON_NAMES.get(type(value), "a number")


def text_of(value: Any) -> str:
    """Text as it is, content blocks as their text, and other data as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and all(map(_is_block, value)):
        texts = (item if isinstance(item, str) else get(item, "text", "content", "logs") for item in value)
        return "\n".join(text for text in texts if isinstance(text, str))
    return json.dumps(value, ensure_ascii=False)


def _is_block(item: Any) -> bool:
    if not isinstance(item, dict):
        return isinstance(item, str)
    kind = str(item.get("type"))
    return item.keys() == {"text"} or kind.endswith(
        ("text", "image", "image_url", "file", "logs", "document")
    )


def without_colours(text: str) -> str:
    """A terminal's codes hold digits, which would read as part of the figure beside them."""
    return _COLOURS.sub("", text)


def parsed(value: Any) -> Any:
    """The object or list that this text spells, or else the value as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return json.loads(value, strict=False)
        except (ValueError, RecursionError):
            pass
    return value


def bounded(value: Any) -> Any:
    """Data that is kept as it came, and so must be shallow enough for whatever walks it later."""
    level = [value]
    for _ in range(MAX_DEPTH):
        inside = (
            item.values() if isinstance(item, dict) else item
            for item in level
            if isinstance(item, dict | list)
        )
        if not (level := [member for members in inside for member in members]):
            return value
    raise LimitError(f"it is nested more than {MAX_DEPTH} deep")


def count(value: Any) -> int | None:
    """A number of tokens. Protobuf's JSON writes integers as text."""
    if isinstance(value, str) and value.isdecimal() and len(value) < 13:
        return int(value)
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1 << 40:
        return int(value)
    return None


def total(*values: Any) -> int | None:
    """The sum of the counts that are there. None if none is."""
    counts = [found for value in values if (found := count(value)) is not None]
    return sum(counts) if counts else None


def dollars(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value < 1e9 else None


def moment(value: Any) -> int | None:
    """Nanoseconds since 1970, from seconds or from ISO 8601, which is taken as UTC if it names no zone."""
    try:
        if isinstance(value, str):
            time = datetime.fromisoformat(value)
            value = time.replace(tzinfo=time.tzinfo or UTC).timestamp()
        nanoseconds = round(value * 1e6) * 1000
    except (TypeError, ValueError, OverflowError):
        return None
    return nanoseconds if is_time(nanoseconds) else None


def is_time(nanoseconds: int) -> bool:
    return 0 < nanoseconds < _LATEST


def from_base64(value: Any) -> bytes | None:
    """Either alphabet, as Google's SDK writes the one for URLs. None if it is not base64."""
    if not isinstance(value, str):
        return None
    try:
        compact = "".join(value.split()).rstrip("=")
        return base64.b64decode(compact + "=" * (-len(compact) % 4), altchars=b"-_", validate=True) or None
    except (binascii.Error, ValueError):
        return None
