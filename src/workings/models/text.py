"""Reading what a model wrote: tool arguments and stop sequences."""

import json
from collections.abc import Mapping, Sequence

from workings.models.protocol import ToolCall


def make_tool_call(call_id: str, name: str, arguments: object) -> ToolCall:
    """A call from arguments as providers give them: an object, JSON text, or nothing."""
    parsed = arguments
    if isinstance(arguments, str):
        try:
            # Not strict, because models often leave raw line breaks in a string of code.
            parsed = json.loads(arguments.strip() or "{}", strict=False)
        except (ValueError, RecursionError):
            return ToolCall(call_id, name, invalid_arguments=arguments)
    if parsed is None or isinstance(parsed, Mapping):
        return ToolCall(call_id, name, dict(parsed or {}))
    return ToolCall(call_id, name, invalid_arguments=json.dumps(parsed))


def cut_at_stop(text: str, stop: Sequence[str]) -> str:
    """The text before the first stop sequence."""
    return text[: min((text.index(s) for s in stop if s and s in text), default=len(text))]
