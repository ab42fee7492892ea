"""Text as a page may show it."""

import re

# Control codes, and marks that would show text in another order than it runs in.
_HIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")


def visible(text: str) -> str:
    return _HIDDEN.sub(lambda match: ascii(match[0])[1:-1], _COLOUR_CODE.sub("", text))
