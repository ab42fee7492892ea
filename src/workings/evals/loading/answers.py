"""From an expected answer, as someone wrote it, to a check."""

import re
from typing import Any

from workings.errors import InputError

_MARKED = re.compile(r"(?:^|\s)####[ \t]*(\S[^\n]*)\Z")
# With a zero in front it is a code, such as 007.
_NUMBER = re.compile(
    r"(?P<sign>[-+−]?)[$€£]?(?P<whole>0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d{0,99}|(?=\.\d))"
    r"(?:\.(?P<part>\d{1,30}))?(?P<power>[eE][-+]?\d{1,2})?(?P<percent> ?%)?",
    re.ASCII,
)
_DECIMAL_COMMA = re.compile(r"[-+]?(0,\d+|\d+,(\d{1,2}|\d{4,}))( ?%)?")


def check_for(answer: object) -> dict[str, Any]:
    """A number check if it is a number, and else a text check. Of a list, any one will do."""
    answers = [_result(each) for each in (answer if isinstance(answer, list) else [answer])]
    if not answers or not all(answers):
        raise InputError("the answer is empty.")
    if len(answers) > 1:
        return {"text": answers}
    return number_check(answers[0]) or {"text": answers[0]}


def number_check(text: str) -> dict[str, Any] | None:
    found = _NUMBER.fullmatch(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)
    if found is None:
        return None
    whole = found["sign"].replace("−", "-") + (found["whole"].replace(",", "") or "0")
    part, power = found["part"] or "", found["power"] or ""
    check: dict[str, Any] = {"number": float(f"{whole}.{part}{power}") if part or power else int(whole)}
    if part[1:].endswith("0") and not power:  # a float forgets that 12.50 was given to two places
        check["tolerance"] = float(f"5e-{len(part) + 1}")
    return check | ({"unit": "%"} if found["percent"] else {})


def _result(answer: object) -> str:
    if isinstance(answer, dict | list):
        raise InputError(f"the answer must be a number or text, not {answer!r:.80}.")
    text = "" if answer is None else str(answer).lower() if isinstance(answer, bool) else str(answer).strip()
    return marked[1] if (marked := _MARKED.search(text[-1000:])) else text
