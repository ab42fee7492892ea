"""Splits a request into the parts that may each need a tool."""

import math
import re

from workings.tools.words import terms

_MOST_CLAUSES = 16
_LEAST_TERMS = 2
# A mark with no space after it is part of a path, an address or a number.
_BREAKS = re.compile(r"[.?!;,]\s|[\n。？！；，]|(?<!\S)(?:and|then)(?!\S)", re.IGNORECASE)


def clauses(request: str) -> list[str]:
    """None, if it asks for one thing. A lone word, as in "copy and paste", is no clause."""
    parts = [part.strip() for part in _BREAKS.split(request)]
    parts = [part for part in parts if len(set(terms(part, single_characters=False))) >= _LEAST_TERMS]
    if len(parts) < 2:
        return []
    # Neighbours are joined, so that the cost is bounded and the last still count.
    size = math.ceil(len(parts) / _MOST_CLAUSES)
    return [", ".join(parts[at : at + size]) for at in range(0, len(parts), size)]
