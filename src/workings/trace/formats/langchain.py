"""Takes LangChain's messages out of the envelopes that its instrumentations put them in."""

from typing import Any

from workings.trace.formats.fields import Data, get, parsed

_ROLES = ("human", "user", "ai", "assistant", "system", "tool")


def bare_message(item: Any) -> Any:
    """As a dictionary with its `type` or `role`. Anything else stays as it is."""
    if isinstance(item, list) and len(item) == 2 and item[0] in _ROLES:
        return {"role": item[0], "content": item[1]}
    if isinstance(item, dict):
        inner = item.get("kwargs") if item.get("lc") == 1 else item.get("data")
        if (
            isinstance(inner, dict)
            and "content" in inner
            and (kind := get(inner, "type") or item.get("type"))
        ):
            return inner | {"type": "ai" if kind == "AIMessageChunk" else kind}
    return item


def payload_of(value: Any) -> Any:
    """OpenLLMetry records a call's own input or output beside its tags and its metadata."""
    data = parsed(value)
    if isinstance(data, dict) and "kwargs" in data:
        if "metadata" in data and data.keys() & {"inputs", "input_str"}:
            return get(data, "inputs", "input_str")
        if data.keys() in ({"outputs", "kwargs"}, {"output", "kwargs"}):
            return get(data, "outputs", "output")
    return value


def tool_message(result: Any) -> Data | None:
    """The one that a tool gave: alone, or in a command that updates the graph's state."""
    data = parsed(result)
    messages = get(get(data, "update"), "messages")
    message = bare_message(messages[-1] if isinstance(messages, list) and messages else data)
    return message if get(message, "type") == "tool" and "tool_call_id" in message else None
