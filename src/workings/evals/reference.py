"""A task's reference solution: steps, and then an answer that quotes what the last one printed."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from workings.errors import InputError

ToolMode = Literal["code", "direct"]
TOOL_MODES = ("code", "direct")

_Steps = Sequence[str | Mapping[str, Any]] | str
ReferenceSpec = _Steps | Mapping[str, _Steps]
"""Steps, or the steps for each tool mode."""
OUTPUT = "{output}"
"""In the answer, this stands for what the last step printed."""
MODE_OF_STEP = {"search": "code", "describe": "code", "call": "direct"}
"""The steps that need tools, each with the one mode that has it."""

_FORMS = (
    "Python code, or one of {python: CODE}, {shell: COMMAND}, {search: [QUERY]}, {describe: [NAME]}, "
    "{call: NAME, arguments: {...}}, {ask: QUESTION} and {answer: TEXT}"
)


@dataclass(frozen=True)
class Solution:
    steps: tuple[tuple[str, str], ...]
    """Each is `python` or `shell` and its code, or a step that needs tools and its value in JSON."""
    answer: str = OUTPUT
    asks: bool = False
    """The answer is a question to the user."""

    @property
    def modes(self) -> set[str]:
        """Those that its steps need. Empty if it needs no tools."""
        return {MODE_OF_STEP[kind] for kind, _ in self.steps if kind in MODE_OF_STEP}


def parse_reference(spec: ReferenceSpec, mode: ToolMode = "code") -> Solution | None:
    """The solution for this mode, if there is one. Those for the other are validated too."""
    if not (isinstance(spec, Mapping) and spec and spec.keys() <= set(TOOL_MODES)):
        solution = _solution(spec)
        if solution and len(solution.modes) > 1:
            raise InputError("no tool mode has both search and call. Write {code: STEPS, direct: STEPS}.")
        return solution if solution and solution.modes <= {mode} else None
    solutions = {name: _solution(steps) for name, steps in spec.items()}
    for name, each in solutions.items():
        if each and (others := each.modes - {name}):
            raise InputError(f"the reference for {name} mode has a step of {others.pop()} mode.")
    return solutions.get(mode)


def _solution(spec: object) -> Solution | None:
    items = [spec] if isinstance(spec, str) and spec else spec
    if not items:
        return None
    if not isinstance(items, list | tuple):
        raise InputError(f"the reference must be a list of steps, not {spec!r:.80}.")
    steps: list[tuple[str, str]] = []
    for position, item in enumerate(items, 1):
        kind, text = _step(item)
        if kind in ("ask", "answer"):
            if position < len(items):
                raise InputError(f"{kind} must be the last step of the reference.")
            return Solution(tuple(steps), text, kind == "ask")
        steps.append((kind, text))
    return Solution(tuple(steps))


def _step(item: object) -> tuple[str, str]:
    given = dict(item) if isinstance(item, Mapping) else {"python": item}
    arguments = given.pop("arguments", {}) if "call" in given else {}
    match list(given.items()):
        case [("python" | "shell" | "ask" | "answer" as kind, str(text))] if _is_text(text):
            return kind, text
        case [("search" | "describe" as kind, [*texts])] if texts and all(map(_is_text, texts)):
            return kind, json.dumps(texts)
        case [("call", name)] if _is_text(name) and isinstance(arguments, Mapping):
            try:
                return "call", json.dumps([name, dict(arguments)], allow_nan=False)
            except (TypeError, ValueError) as error:
                raise InputError(f"the arguments of {name!r:.80} must be JSON data: {error}.") from None
    raise InputError(f"a step of the reference is {_FORMS}, not {item!r:.80}.")


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())
