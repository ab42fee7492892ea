"""What a span's attributes mean, in OpenTelemetry's `gen_ai.*` names, OpenInference's or OpenLLMetry's."""

import contextlib
import json
from typing import Any

from workings.records.activity import Kind
from workings.trace import keys
from workings.trace.formats.builder import stated_usage
from workings.trace.formats.fields import Data, get, parsed, text_of
from workings.trace.formats.langchain import payload_of, tool_message

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("llm", "chat", "generate_content", "text_completion"), "model"),
    **dict.fromkeys(("tool", "retriever", "execute_tool", "retrieval"), "tool"),
    **dict.fromkeys(("agent", "invoke_agent"), "agent"),
}
_MAX_KEY_PARTS = 12
_PROMPT = ("user", keys.INPUT_MESSAGES, "llm.input_messages", "gen_ai.prompt")
_REPLY = ("assistant", keys.OUTPUT_MESSAGES, "llm.output_messages", "gen_ai.completion")


def kind_of(attributes: Data) -> Kind | None:
    """None for a span that is no part of the agent's reasoning, such as a database query."""
    stated = [text_of(attributes.get(key)).lower() for key in (keys.OPENINFERENCE_KIND, keys.OPERATION)]
    if any(stated):
        return next((_KINDS[name] for name in stated if name in _KINDS), None)
    if tool_name(attributes):
        return "tool"
    return "model" if model_of(attributes) or has_usage(attributes) else None


def model_of(attributes: Data) -> Any:
    return get(attributes, keys.MODEL, "llm.model_name", keys.RESPONSE_MODEL)


def provider_of(attributes: Data) -> str | None:
    return text_of(get(attributes, keys.PROVIDER, "gen_ai.system", "llm.provider", "llm.system")) or None


def usage_of(attributes: Data) -> dict[str, Any]:
    """A count may be there under its old name and its new one. It is read once."""
    new, other = "gen_ai.usage.", "llm.token_count."
    return stated_usage(
        get(attributes, keys.INPUT_TOKENS, f"{new}prompt_tokens", f"{other}prompt"),
        get(attributes, keys.OUTPUT_TOKENS, f"{new}completion_tokens", f"{other}completion"),
        get(
            attributes,
            keys.CACHE_READ_TOKENS,
            f"{new}cache_read_input_tokens",
            f"{other}prompt_details.cache_read",
        ),
        get(
            attributes,
            keys.CACHE_WRITE_TOKENS,
            f"{new}cache_creation.input_tokens",
            f"{new}cache_creation_input_tokens",
            f"{other}prompt_details.cache_write",
        ),
        get(attributes, keys.COST, f"{new}cost", "operation.cost"),
    )


def has_usage(attributes: Data) -> bool:
    usage = usage_of(attributes)
    return usage[keys.INPUT_TOKENS] is not None or usage[keys.OUTPUT_TOKENS] is not None


def tool_name(attributes: Data) -> Any:
    return get(attributes, keys.TOOL_NAME, "tool.name", "ai.toolCall.name")


def input_of(attributes: Data) -> Any:
    return payload_of(get(attributes, keys.INPUT, "traceloop.entity.input"))


def output_of(attributes: Data) -> Any:
    return payload_of(
        get(attributes, keys.OUTPUT, "final_result", "traceloop.entity.output", "ai.response.text")
    )


def tool_call(attributes: Data) -> tuple[Any, Any]:
    """The arguments and the id."""
    stated = get(
        attributes,
        keys.TOOL_ARGUMENTS,
        "tool_arguments",
        "gcp.vertex.agent.tool_call_args",
        "ai.toolCall.args",
    )
    arguments = parsed(input_of(attributes) if stated is None else payload_of(stated))
    if isinstance(arguments, dict) and "kwargs" in arguments:  # a traced Python call
        arguments = arguments["kwargs"] or text_of(arguments.get("args"))
    call_id = get(attributes, keys.TOOL_CALL_ID, "tool.id", "tool_call.id", "ai.toolCall.id")
    return arguments, call_id or get(tool_message(_returned(attributes)), "tool_call_id")


def tool_result(attributes: Data) -> tuple[Any, bool]:
    """With whether it says that the call failed."""
    if message := tool_message(found := _returned(attributes)):
        return message.get("content"), message.get("status") == "error"
    if isinstance(found, str) and found[:1] == found[-1:] == '"':  # text, written as JSON
        with contextlib.suppress(ValueError):
            found = json.loads(found)
    documents = [
        get(item.get("document"), "content") for item in _numbered(attributes, "retrieval.documents")
    ]
    return documents or found, False


def _returned(attributes: Data) -> Any:
    stated = get(
        attributes, keys.TOOL_RESULT, "tool_response", "gcp.vertex.agent.tool_response", "ai.toolCall.result"
    )
    return output_of(attributes) if stated is None else payload_of(stated)


def calls_asked_for(attributes: Data) -> dict[str, Any]:
    """The arguments that a model's reply gave to each call, by its id."""
    found = {}
    for message in _messages(attributes, *_REPLY):
        for call in (*_listed(message.get("tool_calls")), *_listed(message.get("parts"))):
            if call_id := text_of(get(call, "id")):
                found[call_id] = parsed(get(get(call, "function") or call, "arguments"))
    return found


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def messages_of(attributes: Data) -> list[Data]:
    """What went into a model call and what came out, as chat messages."""
    return [*_messages(attributes, *_PROMPT), *_messages(attributes, *_REPLY)]


def _messages(attributes: Data, role: str, whole: str, flat: str, old: str) -> list[Data]:
    found = parsed(get(attributes, whole, old))
    if not isinstance(found, list):
        found = _numbered(attributes, flat) or _numbered(attributes, old) or [{"content": found}]
    return [{"role": role} | _unwrapped(message) for message in found if isinstance(message, dict)]


def _unwrapped(message: Data) -> dict[str, Any]:
    """OpenInference names each level twice, as in `message.tool_calls.0.tool_call.id`."""
    plain = dict(message["message"] if isinstance(message.get("message"), dict) else message)
    for name, inner, becomes in (
        ("tool_calls", "tool_call", "tool_calls"),
        ("contents", "message_content", "content"),
    ):
        if isinstance(items := plain.pop(name, None), dict | list):
            listed = _in_order(items) if isinstance(items, dict) else items
            plain[becomes] = [get(item, inner) or item for item in listed]
    return plain


def _numbered(attributes: Data, prefix: str) -> list[Data]:
    """The list that keys such as `prefix.0.role` spell."""
    tree: dict[str, Any] = {}
    for key, value in attributes.items():
        if key.startswith(f"{prefix}."):
            *path, last = key[len(prefix) + 1 :].split(".", _MAX_KEY_PARTS)
            node = tree
            for part in path:
                if not isinstance(node.get(part), dict):
                    node[part] = {}
                node = node[part]
            node.setdefault(last, value)
    return _in_order(tree)


def _in_order(tree: Data) -> list[Data]:
    numbers = sorted((name for name in tree if name.isdecimal()), key=lambda name: (len(name), name))
    return [tree[name] for name in numbers if isinstance(tree[name], dict)]
