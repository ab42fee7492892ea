"""Turns pydantic-ai's stream events into deltas, and ends the reply at a stop sequence."""

import json
from collections.abc import Sequence

from pydantic_ai import messages as ai

from workings.models.protocol import Delta
from workings.models.text import StopFilter


class StreamReader:
    def __init__(self, stop: Sequence[str]) -> None:
        self._filter = StopFilter(stop)
        self._calls: dict[int, ai.ToolCallPart] = {}
        self.text = ""

    @property
    def stopped(self) -> bool:
        return self._filter.stopped

    @property
    def call_count(self) -> int:
        """How many calls began before any stop sequence."""
        return len(self._calls)

    def read(self, event: ai.ModelResponseStreamEvent) -> list[Delta]:
        match event:
            case ai.PartStartEvent(part=ai.TextPart(content=text)):
                return self._text(self._filter.feed(text))
            case ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text)):
                return self._text(self._filter.feed(text))
            case ai.PartStartEvent(part=ai.ToolCallPart() as call) if not self.stopped:
                self._calls[event.index] = call
                return self.flush() + _arguments(call, call.args)
            case ai.PartDeltaEvent(delta=ai.ToolCallPartDelta() as delta) if event.index in self._calls:
                return _arguments(self._calls[event.index], delta.args_delta)
        return []

    def flush(self) -> list[Delta]:
        return self._text(self._filter.flush())

    def _text(self, text: str) -> list[Delta]:
        self.text += text
        return [Delta(text)] if text else []


def _arguments(call: ai.ToolCallPart, arguments: object) -> list[Delta]:
    if not arguments:
        return []
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return [Delta(text, call.tool_name, call.tool_call_id)]
