"""Lists of chat messages in any provider's shape, replies, and a request logged with its reply."""

from collections.abc import Callable
from typing import Any

from workings.errors import InputError
from workings.trace.formats import anthropic, gemini, openai
from workings.trace.formats.builder import Builder
from workings.trace.formats.calls import finish_call, start_call
from workings.trace.formats.fields import Data, get, objects, text_of
from workings.trace.formats.langchain import bare_message
from workings.trace.spans import Trace

CUT_SHORT = "workings.cut_short"
"""Marks a reply that was put together from a stream with no end. Its value says why."""

_HISTORY = ("messages", "contents", "history", "conversation", "input")
_MODEL_ROLES = ("assistant", "model", "ai")
_TOOL_ROLES = ("tool", "function", "ipython")
_USER_ROLES = ("user", "human")

Reader = Callable[[Builder, Data], None]


def reply_format(record: Any) -> tuple[str, Reader] | None:
    if not isinstance(record, dict):
        return None
    if isinstance(record.get("choices"), list):
        return "chat", _read_completion
    if openai.is_response(record):
        return "openai", openai.read_response
    if anthropic.is_response(record):
        return "anthropic", anthropic.read_response
    return ("gemini", gemini.read_response) if gemini.is_response(record) else None


def is_message(record: Any) -> bool:
    return isinstance(record, dict) and (bool(_role(record)) or "parts" in record or openai.is_item(record))


def history_of(record: Any) -> list[Data] | None:
    for name in _HISTORY:
        if isinstance(found := get(record, name), list):
            found = list(map(bare_message, found))
            if any(map(is_message, found)):
                return objects({name: found}, name)
    return None


def read(record: Data, request: Any, reply: Data | None) -> Trace:
    """One conversation is one run: its last answer is checked against all that ran before it."""
    found = reply_format(reply)
    own_id = get(record, "custom_id", "id") or get(reply, "id", "response_id")
    run = Builder(found[0] if found else "chat", record, own_id)
    if history := history_of(request):
        read_messages(run, history, model=get(request, "model"), count_calls=found is None)
    else:
        asked = get(request, "question", "prompt", "input", "contents")
        run.ask(text_of(request if isinstance(request, str) else asked))
    if found and reply:
        found[1](run, reply)
        if reply.get(CUT_SHORT):
            run.fail(reply[CUT_SHORT])
    elif usage := get(record, "usage"):
        run.count_rest(_usage(usage))
    return run.finish()


def read_messages(
    run: Builder, messages: list[Data], *, model: Any = None, count_calls: bool = False
) -> None:
    """The history in a request was paid for by earlier requests, so its calls are not counted."""
    for number, message in enumerate(messages, 1):
        if found := reply_format(message):
            found[1](run, message)
        elif not is_message(message):
            if "type" not in message:
                raise InputError(f"message {number} has no `role`")
        elif openai.is_item(message):
            openai.read_item(run, message)
        else:
            if count_calls and _role(message) in _MODEL_ROLES:
                run.model_call(message.get("model") or model, _usage(get(message, "usage", "usage_metadata")))
            _read_message(run, message)


def _role(message: Data) -> str:
    """LangChain gives the role as the message's type."""
    kind = message.get("type")
    typed = kind if kind in ("human", "ai", "tool", "system") and "content" in message else None
    return text_of(message.get("role") or typed).lower()


def _read_message(run: Builder, message: Data) -> None:
    role, content = _role(message) or "user", get(message, "content", "parts")
    if role not in (*_MODEL_ROLES, *_TOOL_ROLES, *_USER_ROLES):
        return
    from_model = role in _MODEL_ROLES
    items = content if isinstance(content, list) else [] if content is None else [content]
    blocks: list[Data] = [item if isinstance(item, dict) else {"text": text_of(item)} for item in items]
    kinds = {text_of(block.get("type")) for block in blocks}
    if "parts" in message and kinds <= {""}:
        gemini.read_parts(run, blocks, from_model=from_model)
    elif role in _TOOL_ROLES and not any("tool" in kind for kind in kinds):
        draft = run.result_of(get(message, "tool_call_id", "name"), message.get("name"))
        finish_call(run, draft, content, message.get("status") == "error" or get(message, "is_error"))
    elif from_model and "output_text" in kinds:
        openai.read_message(run, message)
    else:
        anthropic.read_blocks(run, blocks, from_model=from_model)
    legacy = get(message, "function_call")
    for call in objects(message, "tool_calls") or ([legacy] if isinstance(legacy, dict) else []):
        function = get(call, "function", "custom") or call
        name = get(function, "name")
        start_call(run, name, get(function, "arguments", "args", "input"), call.get("id") or name)


def _read_completion(run: Builder, completion: Data) -> None:
    openai.start_reply(run, completion)
    for choice in objects(completion, "choices")[:1]:
        if not isinstance(message := choice.get("message"), dict):
            raise InputError("the first of `choices` has no `message`")
        _read_message(run, message | {"role": "assistant"})


def _usage(usage: Any) -> dict[str, Any]:
    if get(usage, "prompt_token_count") is not None:
        return gemini.usage_of(usage)
    cached_apart = get(usage, "cache_read_input_tokens", "cache_creation_input_tokens") is not None
    is_anthropic = cached_apart and get(usage, "prompt_tokens") is None
    return anthropic.usage_of(usage) if is_anthropic else openai.usage_of(usage)
