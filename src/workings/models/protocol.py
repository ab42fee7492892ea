"""What a model is to the rest of the package: one method, and the plain records that go in and out."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, TypeVar, runtime_checkable

from workings.errors import InputError
from workings.records import Usage

if TYPE_CHECKING:
    from pydantic import TypeAdapter

T = TypeVar("T")
Role = Literal["system", "user", "assistant", "tool"]
FinishReason = Literal["stop", "tool_calls", "length", "refused", "error"]


@dataclass(frozen=True)
class Image:
    __pydantic_config__: ClassVar = {"ser_json_bytes": "base64", "val_json_bytes": "base64"}

    data: bytes = field(repr=False)
    media_type: str = "image/png"


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON Schema of type `object`."""


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    invalid_arguments: str | None = None
    """What the model wrote, if that was not a JSON object. `arguments` is then empty."""


@dataclass(frozen=True)
class Message:
    role: Role
    text: str = ""
    images: tuple[Image, ...] = ()
    """In user and tool messages."""
    tool_calls: tuple[ToolCall, ...] = ()
    """In assistant messages. Each needs a tool message in answer before the next request."""
    tool_call_id: str | None = None
    """In tool messages: the call that this answers."""
    is_error: bool = False
    """In tool messages: the call failed."""
    provider_state: str | None = field(default=None, repr=False)
    """In assistant messages: what the provider needs back, like signed thinking. Never trace it."""


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    max_tokens: int | None = None
    stop: Sequence[str] = ()
    """The reply's text ends before the first of these, and does not include it."""
    temperature: float | None = None
    seed: int | None = None
    grammar: str | None = None
    """A GBNF grammar for the reply. Only a hint: local models obey it and others ignore it."""


@dataclass(frozen=True)
class Delta:
    """The next piece of the reply's text or, if `tool_name` is set, of a tool call's JSON arguments."""

    text: str
    tool_name: str | None = None
    tool_call_id: str | None = None


@dataclass(frozen=True)
class Reply:
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reason: FinishReason = "stop"
    usage: Usage = field(default_factory=Usage)
    cost: float | None = None
    """In US dollars. None means that the price is unknown, not that it is free."""
    provider_state: str | None = field(default=None, repr=False)
    error: str = ""
    """With the finish reason `error`: why the reply broke off. None of it can be used, but another try may work."""

    @property
    def spent(self) -> Usage:
        return replace(self.usage, cost=self.cost)

    def as_message(self) -> Message:
        """This reply as the next message of the conversation."""
        return Message("assistant", self.text, tool_calls=self.tool_calls, provider_state=self.provider_state)


@dataclass(frozen=True)
class ModelInfo:
    name: str
    provider: str = "custom"
    hosted: bool = False
    """Requests leave this machine."""
    scripted: bool = False
    native_tools: bool = True
    """If false, requests carry no tools, and the model is asked for fenced code."""
    sees_images: bool = False
    context_tokens: int | None = None
    small: bool = False
    """Small and slow, so it needs the short prompt."""
    notice: str = ""
    """One line to show the user before the first request."""
    output_token_price: float | None = None
    """In US dollars, if it is known."""


OnDelta = Callable[[Delta], None]


@runtime_checkable
class Model(Protocol):
    """Anything that continues a conversation."""

    @property
    def info(self) -> ModelInfo: ...

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> Reply:
        """Answer once, or raise `ModelError`. Cancelling the task stops the model.

        `on_delta` is called in the caller's event loop as the reply is written. A model need not call it.
        """
        ...


def once_a_message(work: Callable[[Message], T]) -> Callable[[Message], T]:
    """Each request repeats the messages before it, so what is made of one is kept with it. Do not change that."""
    name = f"_{work.__module__}.{work.__name__}"

    @functools.wraps(work)
    def kept(message: Message) -> T:
        known: dict[str, T] = vars(message)
        if name not in known:
            known[name] = work(message)
        return known[name]

    return kept


@once_a_message
def dump_message(message: Message) -> dict[str, Any]:
    """The message as plain JSON data."""
    data: dict[str, Any] = _messages().dump_python(message, mode="json", exclude_defaults=True)
    return data


def load_message(data: Mapping[str, Any]) -> Message:
    """The inverse of `dump_message`."""
    try:
        return _messages().validate_python(data)
    except ValueError as error:
        raise InputError(f"A stored message cannot be read: {error}") from error


@functools.cache
def _messages() -> "TypeAdapter[Message]":
    from pydantic import TypeAdapter

    return TypeAdapter(Message)
