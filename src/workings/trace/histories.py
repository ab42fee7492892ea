"""Each model call repeats the messages before it. Those need not be searched for secrets again."""

from typing import Any

from workings.trace import keys
from workings.trace.cleaning import clean_value
from workings.trace.redaction import Redactor

_SELDOM_CHANGED = (keys.TOOL_DEFINITIONS, keys.SYSTEM_INSTRUCTIONS)
_alike_in_all_runs: dict[str, tuple[object, list[Any]]] = {}


class Histories:
    def __init__(self) -> None:
        self._cleaned: dict[str, tuple[object, list[Any]]] = {}

    def clean(self, key: str, items: list[Any], redactor: Redactor, attributes: dict[str, Any]) -> list[Any]:
        """An item that equals last time's cleaned one holds no secret, unless more have become known."""
        known = _alike_in_all_runs if key in _SELDOM_CHANGED else self._cleaned
        rules, earlier = known.get(key, (None, []))
        if rules != (now := redactor.rules):
            earlier = []
        cleaned = [
            earlier[at]
            if at < len(earlier) and earlier[at] == item
            else clean_value(key, item, redactor, attributes)
            for at, item in enumerate(items)
        ]
        known[key] = now, cleaned
        return cleaned
