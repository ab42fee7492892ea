"""A task's reference solution: steps, and then an answer that quotes what the last one printed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from workings.errors import InputError

ReferenceSpec = Sequence[str | Mapping[str, str]] | str
OUTPUT = "{output}"
"""In the answer, this stands for what the last step printed."""

_FORMS = "Python code, or one of {python: CODE}, {shell: COMMAND}, {ask: QUESTION} and {answer: TEXT}"


@dataclass(frozen=True)
class Solution:
    steps: tuple[tuple[str, str], ...]
    """Each is `python` or `shell`, and its code."""
    answer: str = OUTPUT
    asks: bool = False
    """The answer is a question to the user."""


def parse_reference(spec: ReferenceSpec) -> Solution | None:
    items = [spec] if isinstance(spec, str) and spec else spec
    if not items:
        return None
    if not isinstance(items, list | tuple):
        raise InputError(f"the reference must be a list of steps, not {spec!r:.80}.")
    steps: list[tuple[str, str]] = []
    for position, item in enumerate(items, 1):
        entries = list(item.items()) if isinstance(item, Mapping) else [("python", item)]
        kind, text = entries[0] if len(entries) == 1 else ("", "")
        if kind not in ("python", "shell", "ask", "answer") or not isinstance(text, str) or not text.strip():
            raise InputError(f"a step of the reference is {_FORMS}, not {item!r:.80}.")
        if kind in ("ask", "answer"):
            if position < len(items):
                raise InputError(f"{kind} must be the last step of the reference.")
            return Solution(tuple(steps), text, kind == "ask")
        steps.append((kind, text))
    return Solution(tuple(steps))
