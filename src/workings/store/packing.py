"""Splits a span's JSON into what stays in its row and what goes to blobs.

A value moves if it is large, or if it holds NaN or an infinity: so the row is always strict JSON, which SQL
can query. A list that repeats from span to span moves item by item, so that each item is stored once.
"""

import hashlib
import json
from collections.abc import Callable, Collection, Mapping
from typing import Any

_VALUE_CHARACTERS = 8 << 10
_strict = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_lenient = json.JSONEncoder(separators=(",", ":")).encode

StoredItems = dict[str, list[tuple[Any, str]]]
"""For each repeating attribute of a trace, the items that it last had, each with its hash."""


class Packed:
    def __init__(
        self,
        attributes: Mapping[str, Any],
        events: list[Any],
        repeating: Collection[str],
        stored: StoredItems,
    ) -> None:
        self.contents: dict[str, bytes] = {}
        self.items = {
            key: self._move_items(attributes[key], stored.get(key, []))
            for key in repeating
            if isinstance(attributes.get(key), list)
        }
        moved: dict[str, Any] = {key: [sha256 for _, sha256 in items] for key, items in self.items.items()}
        kept = {key: value for key, value in attributes.items() if key not in moved} if moved else attributes
        row = _for_row(kept)
        if row is None:
            moved |= {key: self._move(value) for key, value in kept.items() if _for_row(value) is None}
            row = _strict({key: value for key, value in kept.items() if key not in moved})
        events_row = _for_row(events) if events else "[]"
        hashes = {"attributes": moved, "events": None if events_row else self._move(events)}
        self.columns = {
            "attributes": row,
            "events": events_row or "[]",
            "moved": _strict(hashes) if moved or not events_row else None,
        }

    def _move_items(self, items: list[Any], stored: list[tuple[Any, str]]) -> list[tuple[Any, str]]:
        return [
            stored[at] if at < len(stored) and stored[at][0] is item else (item, self._move(item))
            for at, item in enumerate(items)
        ]

    def _move(self, value: Any) -> str:
        content = _lenient(value).encode("ascii")
        sha256 = hashlib.sha256(content).hexdigest()
        self.contents[sha256] = content
        return sha256


def _for_row(value: Any) -> str | None:
    try:
        text = _strict(value)
    except ValueError:
        return None
    return text if len(text) <= _VALUE_CHARACTERS else None


def unpack(
    attributes: str, events: str, moved: str | None, load: Callable[[str], Any], without: Collection[str] = ()
) -> dict[str, Any]:
    """The attributes and events of a row. `load` gives the value that has a hash."""
    whole = {"attributes": json.loads(attributes), "events": json.loads(events)}
    if moved:
        hashes = json.loads(moved)
        for key, where in hashes["attributes"].items():
            if key not in without:
                whole["attributes"][key] = load(where) if isinstance(where, str) else list(map(load, where))
        if hashes["events"]:
            whole["events"] = load(hashes["events"])
    return whole
