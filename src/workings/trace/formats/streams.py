"""Puts a streamed reply, or a conversation with one message a line, together as one record."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from workings.trace.formats import chat, gemini
from workings.trace.formats.builder import MAX_SPANS
from workings.trace.formats.documents import BadRecord, Document
from workings.trace.formats.fields import Data, get, parsed, text_of

_ENDED_EARLY = "the stream ended before the reply did"


class _Stream(Protocol):
    def take(self, event: Data) -> bool:
        """False if the event is no part of this stream."""

    def whole(self) -> Data: ...


def joined(items: Iterable[Document | BadRecord]) -> Iterator[Document | BadRecord]:
    """Other documents pass through. A joined record has the line of its first part."""
    stream: _Stream | None = None
    line = None
    for item in items:
        if isinstance(item, BadRecord):
            yield item
            continue
        event = item.value if isinstance(item.value, dict) else {}
        if event.get("type") in ("ping", "keepalive") or (stream and stream.take(event)):
            continue
        if stream:
            yield Document(line, stream.whole())
        stream, line = _started_by(event), item.line
        if stream is None:
            yield item
    if stream:
        yield Document(line, stream.whole())


def _started_by(event: Data) -> _Stream | None:
    if "steps" in event:
        return None
    streams: tuple[_Stream, ...] = (_Responses(), _Messages(), _Gemini(), _Completions(), _Conversation())
    return next((stream for stream in streams if stream.take(event)), None)


def _object(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, dict) else {}


def _list(value: Any) -> list[Data]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


class _Responses:
    """The last event holds the whole response. The rest matter when it is missing or lists no items."""

    def __init__(self) -> None:
        self._response: dict[str, Any] = {}
        self._items: dict[str, dict[str, Any]] = {}
        self._deltas: dict[str, list[str]] = {}
        self._error: str | None = None
        self._started = self._ended = False

    def take(self, event: Data) -> bool:
        kind, index = text_of(event.get("type")), text_of(get(event, "output_index"))
        if kind == "error" and self._started:
            self._error = text_of(get(event, "message") or get(event.get("error"), "message"))
            return True
        if not kind.startswith("response.") or self._ended or (kind == "response.created" and self._started):
            return False
        self._started = True
        self._ended = kind in ("response.completed", "response.failed", "response.incomplete")
        self._response = _object(event.get("response")) or self._response
        if kind.startswith("response.output_item."):
            self._items[index] = _object(event.get("item"))
            self._deltas.pop(index, None)
        elif kind.endswith(("output_text.delta", "_code.delta", "_arguments.delta")):
            self._deltas.setdefault(index, []).append(text_of(event.get("delta")))
        return True

    def whole(self) -> Data:
        for index, deltas in self._deltas.items():
            item = self._items.setdefault(index, {"type": "message"})
            kind = text_of(item.get("type"))
            item[{"message": "content", "code_interpreter_call": "code"}.get(kind, "arguments")] = "".join(
                deltas
            )
        output = self._response.get("output") or list(self._items.values())
        cut = {} if self._ended else {chat.CUT_SHORT: self._error or _ENDED_EARLY}
        return self._response | {"object": "response", "output": output} | cut


class _Messages:
    def __init__(self) -> None:
        self._message: dict[str, Any] | None = None
        self._blocks: dict[str, dict[str, Any]] = {}
        self._deltas: dict[str, list[str]] = {}
        self._problem: str | None = _ENDED_EARLY

    def take(self, event: Data) -> bool:
        kind, index = text_of(event.get("type")), text_of(event.get("index"))
        if self._message is None:
            self._message = _object(event.get("message"))
            return kind == "message_start"
        if kind == "content_block_start":
            self._blocks[index] = _object(get(event, "content_block"))
        elif kind == "content_block_delta":
            self._deltas.setdefault(index, []).append(
                text_of(get(event.get("delta"), "text", "partial_json"))
            )
        elif kind == "message_delta":
            # Its counts are running totals, so they replace those of the first event.
            counts = {name: n for name, n in _object(event.get("usage")).items() if n is not None}
            usage = _object(self._message.get("usage")) | counts
            self._message |= _object(event.get("delta")) | {"usage": usage}
            self._problem = None
        elif kind == "error":
            self._problem = text_of(get(event.get("error"), "message")) or _ENDED_EARLY
        else:  # the SDK's stream helper adds events that repeat the deltas
            return kind in (
                "content_block_stop",
                "message_stop",
                "text",
                "input_json",
                "thinking",
                "signature",
                "citation",
            )
        return True

    def whole(self) -> Data:
        for index, block in self._blocks.items():
            if text := "".join(self._deltas.get(index, ())):
                is_text = block.get("type") == "text"
                block |= {"text": text_of(block.get("text")) + text} if is_text else {"input": parsed(text)}
        message = self._message or {}
        content = [*_list(message.get("content")), *self._blocks.values()]
        cut = {chat.CUT_SHORT: self._problem, "usage": None} if self._problem else {}
        return message | {"content": content, "stop_reason": get(message, "stop_reason") or "unknown"} | cut


class _Gemini:
    """A chunk looks like a whole response. Its usage is a running total."""

    def __init__(self) -> None:
        self._chunks: list[Data] = []
        self._parts: list[Data] = []
        self._finish: Any = None

    def take(self, event: Data) -> bool:
        if not gemini.is_response(event):
            return False
        candidate = next((c for c in _list(event.get("candidates")) if not c.get("index")), None)
        parts = _list(get(get(candidate, "content"), "parts"))
        if self._chunks:
            ids = {text_of(get(chunk, "response_id")) for chunk in (self._chunks[0], event)} - {""}
            if len(ids) > 1 or (self._finish and parts):
                return False
        self._chunks.append(event)
        self._parts += parts
        self._finish = get(candidate, "finish_reason") or self._finish
        return True

    def whole(self) -> Data:
        if len(self._chunks) == 1:
            return self._chunks[0]
        fields = {name: value for chunk in self._chunks for name, value in chunk.items() if value is not None}
        cut = {} if self._finish else {chat.CUT_SHORT: _ENDED_EARLY, "usage_metadata": {}}
        return (
            fields
            | {"candidates": [{"content": {"parts": self._parts}, "finish_reason": self._finish}]}
            | cut
        )


class _Completions:
    def __init__(self) -> None:
        self._fields: dict[str, Any] = {}
        self._text: list[str] = []
        self._calls: dict[str, tuple[Data, list[str]]] = {}
        self._ended = False

    def take(self, event: Data) -> bool:
        choices = _list(event.get("choices"))
        if event.get("object") != "chat.completion.chunk" and not any("delta" in c for c in choices):
            return False
        if event.get("id") and self._fields.get("id", event["id"]) != event["id"]:
            return False
        self._fields |= {name: value for name, value in event.items() if value}
        for choice in (c for c in choices if not c.get("index")):
            self._ended |= bool(get(choice, "finish_reason"))
            self._text.append(text_of(get(choice.get("delta"), "content")))
            for call in _list(get(choice.get("delta"), "tool_calls")):
                _, arguments = self._calls.setdefault(text_of(call.get("index")), (call, []))
                arguments.append(text_of(get(call.get("function"), "arguments")))
        return True

    def whole(self) -> Data:
        calls = [
            {"id": call.get("id"), "name": get(call.get("function"), "name"), "arguments": "".join(arguments)}
            for call, arguments in self._calls.values()
        ]
        choices = [{"message": {"content": "".join(self._text), "tool_calls": calls}}]
        cut = {} if self._ended else {chat.CUT_SHORT: _ENDED_EARLY}
        return self._fields | {"object": "chat.completion", "choices": choices} | cut


class _Conversation:
    """Messages one after another. A whole reply may stand for the model's turn."""

    def __init__(self) -> None:
        self._messages: list[Data] = []

    def take(self, event: Data) -> bool:
        if chat.reply_format(event):
            belongs = bool(self._messages) and not chat.reply_format(self._messages[-1])
        else:
            belongs = chat.is_message(event)
        if belongs := belongs and len(self._messages) < MAX_SPANS:
            self._messages.append(event)
        return belongs

    def whole(self) -> Data:
        return {"messages": self._messages}
