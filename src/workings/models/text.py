"""The text that goes to and comes from any model: tool arguments, stop sequences, broken characters."""

import json
import re
from collections.abc import Mapping, Sequence

from workings.models.protocol import Message, Request, ToolCall, once_a_message

IMAGE_NOT_SHOWN = "[An image is left out here, because this model cannot see images.]"
_IMAGE_TOKENS = 1500
_DIGITS = b"0123456789"
_TRACEBACK = re.compile(r"Traceback \(most recent call last\):\n(?:[ \t].*\n)*")
# Not those of a URL or an API's route.
_FOLDERS = re.compile(r"""(?<![\w/.\]-])(?:~?/(?!v\d|api/)(?:[^\s/'"]+/)+|[A-Za-z]:\\+(?:[^\\\n'":]+\\+)+)""")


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


def without_paths(error: str) -> str:
    """An error for someone who may not own the machine: no traceback, and files by their names alone."""
    return _FOLDERS.sub("", _TRACEBACK.sub("", error))


def estimate_request_tokens(request: Request) -> int:
    return estimate_tokens([*request.messages, Message("system", str(request.tools))])


def estimate_tokens(messages: Sequence[Message]) -> int:
    """On the high side: three bytes a token, but a whole token for each digit, as many tokenizers have it."""
    return sum(map(_tokens_in, messages))


@once_a_message
def _tokens_in(message: Message) -> int:
    calls = "".join(call.invalid_arguments or str(call.arguments) for call in message.tool_calls)
    text = (message.text + calls).encode(errors="replace")
    others = len(text.translate(None, _DIGITS))
    return 5 + others // 3 + len(text) - others + _IMAGE_TOKENS * len(message.images)


class StopFilter:
    """Cuts streamed text at the first stop sequence, holding back what may be the start of one."""

    def __init__(self, stop: Sequence[str]) -> None:
        self._stop = [sequence for sequence in stop if sequence]
        self._held = ""
        self.stopped = False

    def feed(self, piece: str) -> str:
        if self.stopped:
            return ""
        text = self._held + piece
        before = cut_at_stop(text, self._stop)
        if before != text:
            self.stopped, self._held = True, ""
            return before
        starts = (n for s in self._stop for n in range(1, len(s)) if text.endswith(s[:n]))
        safe = len(text) - max(starts, default=0)
        self._held = text[safe:]
        return text[:safe]

    def flush(self) -> str:
        held, self._held = self._held, ""
        return held
