"""A stand-in for a model that says what it was told to say. It is for tests, and its name says so."""

import dataclasses
import itertools
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from workings.errors import ConfigError, ModelError
from workings.models.protocol import (
    Delta,
    Message,
    ModelInfo,
    OnDelta,
    Reply,
    Request,
    ToolCall,
    once_a_message,
)
from workings.models.text import cut_at_stop, make_tool_call
from workings.records import Usage

Line = str | ToolCall | Reply | Mapping[str, Any] | Exception
"""One reply: text, a call, a whole `Reply`, an error to raise, or the form that script files use:
`{"text": "...", "tool_calls": [{"name": "...", "arguments": {...}}]}`."""
Script = Sequence[Line] | Callable[[Request], Line | Awaitable[Line]]

_PIECE = 16  # characters a delta, so that streaming is exercised
_LEAST_CACHED = 1024  # tokens: providers cache no shorter prefix
_OPTIONS = {"native_tools": bool, "sees_images": bool, "small": bool, "context_tokens": int}


class ScriptedModel:
    """Gives the replies of a list in order, or those of a function of the request."""

    def __init__(
        self,
        script: Script,
        *,
        name: str = "scripted",
        native_tools: bool = True,
        sees_images: bool = False,
        small: bool = False,
        context_tokens: int | None = None,
    ) -> None:
        self._script = [script] if isinstance(script, str) else script
        self.requests: list[Request] = []
        self.info = ModelInfo(
            name=name if name.startswith("scripted") else f"scripted:{name}",
            provider="scripted",
            scripted=True,
            native_tools=native_tools,
            sees_images=sees_images,
            small=small,
            context_tokens=context_tokens,
            notice="This is a scripted stand-in for tests, not a real model.",
        )

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> Reply:
        previous = self.requests[-1] if self.requests else None
        # Copied, since the caller may go on appending to its list.
        self.requests.append(dataclasses.replace(request, messages=tuple(request.messages)))
        if request.tools and not self.info.native_tools:
            raise ModelError(f"{self.info.name} has no native tools, but the request carries some.")
        reply = _as_reply(await self._next_line(request), turn=len(request.messages))
        reply = dataclasses.replace(reply, text=cut_at_stop(reply.text, request.stop))
        if reply.usage == Usage():
            reply = dataclasses.replace(reply, usage=_estimate_usage(request, reply, previous))
        if on_delta:
            _stream(reply, on_delta)
        return reply

    async def _next_line(self, request: Request) -> Line:
        if callable(self._script):
            line = self._script(request)
            return await line if isinstance(line, Awaitable) else line
        if len(self.requests) > len(self._script):
            raise ModelError(f"{self.info.name} has used all {len(self._script)} of its replies.")
        return self._script[len(self.requests) - 1]


def load_script(path: Path) -> ScriptedModel:
    """Read a JSON list of replies, or an object with `replies` and the options of `ScriptedModel`."""
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
        options = content if isinstance(content, dict) else {"replies": content}
        replies = options.pop("replies", None)
        if not isinstance(replies, list):
            raise ValueError('it must be a list of replies, or an object with a "replies" list')
        for name, value in options.items():
            if type(value) is not _OPTIONS.get(name):
                raise ValueError(f"{name}={value!r} is not one of its options: {', '.join(_OPTIONS)}")
        for line in replies:
            _as_reply(line, turn=0)
    except (OSError, ValueError) as error:
        raise ConfigError(f"Cannot use the script {path}: {error}") from error
    return ScriptedModel(replies, name=f"scripted:{path.name}", **options)


def _as_reply(line: Line, turn: int) -> Reply:
    match line:
        case Exception():
            raise line
        case Reply():
            return line
        case str():
            return Reply(line)
        case ToolCall():
            return Reply(tool_calls=(line,), finish_reason="tool_calls")
        case Mapping() if line.keys() <= {"text", "tool_calls"}:
            text, entries = line.get("text", ""), line.get("tool_calls", [])
            if isinstance(text, str) and isinstance(entries, list | tuple):
                calls = tuple(_as_call(entry, f"call_{turn}_{i}") for i, entry in enumerate(entries))
                return Reply(text, calls, "tool_calls" if calls else "stop")
    raise ValueError(f'a reply is text, or an object with "text" and "tool_calls", not {line!r}')


def _as_call(entry: object, default_id: str) -> ToolCall:
    if not isinstance(entry, Mapping) or not isinstance(entry.get("name"), str):
        raise ValueError(f'a tool call is an object with "name" and "arguments", not {entry!r}')
    return make_tool_call(entry.get("id", default_id), entry["name"], entry.get("arguments"))


def _written_arguments(call: ToolCall) -> str:
    return call.invalid_arguments or json.dumps(dict(call.arguments))


def _estimate_usage(request: Request, reply: Reply, previous: Request | None) -> Usage:
    """Four characters a token. What it starts with that the previous request did too counts as cached."""
    blocks = _blocks(request)
    pairs = zip(blocks, _blocks(previous) if previous else (), strict=False)
    shared = sum(len(block) for block, _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)) // 4
    return Usage(
        input_tokens=sum(map(len, blocks)) // 4 + 1,
        output_tokens=len(_written(reply.as_message())) // 4 + 1,
        cache_read_tokens=shared if shared >= _LEAST_CACHED else 0,
    )


def _blocks(request: Request) -> list[str]:
    """The whole prompt, in the order in which providers cache it: the tools' definitions come first."""
    tools = [[tool.name, tool.description, tool.parameters] for tool in request.tools]
    definitions = [
        json.dumps(tool, separators=(",", ":"), ensure_ascii=False, default=dict) for tool in tools
    ]
    return [*definitions, *map(_written, request.messages)]


@once_a_message
def _written(message: Message) -> str:
    return message.text + "".join(call.name + _written_arguments(call) for call in message.tool_calls)


def _stream(reply: Reply, on_delta: OnDelta) -> None:
    whole = [Delta(reply.text), *(Delta(_written_arguments(c), c.name, c.id) for c in reply.tool_calls)]
    for delta in whole:
        for start in range(0, len(delta.text), _PIECE):
            on_delta(dataclasses.replace(delta, text=delta.text[start : start + _PIECE]))
