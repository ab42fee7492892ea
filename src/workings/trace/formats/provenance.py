"""Whose run a foreign trace is, and of what: its session, user, tags, version, environment and service."""

from collections.abc import Iterable, Iterator
from typing import Any

from workings.trace import keys
from workings.trace.formats.fields import get, parsed, text_of
from workings.trace.formats.otlp_wire import WireSpan
from workings.trace.origin import TAG_CHARACTERS

_NAMES = {
    "session": (keys.CONVERSATION_ID, "session.id", "session_id", "thread_id", "conversation_id"),
    "version": ("version", "release", "gen_ai.agent.version", "service.version", keys.REVISION),
    "user": ("user.id", "enduser.id", "user_id"),
    "environment": ("environment", "deployment.environment.name", "deployment.environment"),
    "service": ("service.name",),
}
_PREFIXES = (
    "traceloop.association.properties.",
    "ai.settings.context.",
    "ai.telemetry.metadata.",
    "langfuse.",
)
_OF_THE_FRAMEWORK = ("graph:step:", "seq:step:", "map:key:", "langsmith:")
_SPANS_READ, _MOST_TAGS = 20, 50


def provenance_of(outermost_first: list[WireSpan]) -> dict[str, Any]:
    """As attributes of its root. The user, the environment and the service become tags, such as `user=ana`."""
    known: dict[str, Any] = {}
    for span in outermost_first[:_SPANS_READ]:
        known = span.resource | dict(_stated(span.attributes)) | known
    found = {name: text_of(get(known, *spellings)).strip() for name, spellings in _NAMES.items()}
    if found["service"].startswith("unknown_service"):
        found["service"] = ""
    tags = [f"{name}={found[name]}" for name in ("user", "environment", "service") if found[name]]
    tags += _tags(parsed(get(known, keys.TAGS, "tags", "trace.tags")))
    return {
        keys.CONVERSATION_ID: found["session"] or None,
        keys.REVISION: found["version"][:TAG_CHARACTERS] or None,
        keys.TAGS: list(dict.fromkeys(tag[:TAG_CHARACTERS] for tag in tags))[:_MOST_TAGS] or None,
    }


def _stated(attributes: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each framework has a bag for what its user adds."""
    if isinstance(metadata := parsed(attributes.get("metadata")), dict):
        yield from metadata.items()
    if isinstance(call := parsed(attributes.get("traceloop.entity.input")), dict) and call.get("tags"):
        yield "tags", call["tags"]
    for name, value in attributes.items():
        yield next((name.removeprefix(each) for each in _PREFIXES if name.startswith(each)), name), value


def _tags(given: Any) -> Iterable[str]:
    tags = map(text_of, given if isinstance(given, list) else [given])
    return (tag for tag in tags if tag.strip() and not tag.startswith(_OF_THE_FRAMEWORK))
