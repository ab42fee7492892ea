"""What one span holds, sorted for a reader. It may come from anyone's record, so no value's shape is assumed."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from workings.render.words import dollars, duration, file_size
from workings.trace import keys
from workings.trace.records import Span
from workings.trace.transcript import error_of

_LONGEST_TEXT = 20_000
_LAST_MESSAGES = 40
_AMOUNTS: dict[str, tuple[str, Callable[[Any], str]]] = {
    keys.INPUT_TOKENS: ("Tokens in", "{:,}".format),
    keys.OUTPUT_TOKENS: ("Tokens out", "{:,}".format),
    keys.CACHE_READ_TOKENS: ("From a cache", "{:,}".format),
    keys.COST: ("Cost", dollars),
    keys.FIRST_CHUNK_SECONDS: ("First words after", duration),
    keys.CPU_SECONDS: ("CPU", duration),
    keys.PEAK_MEMORY_MB: ("Peak memory", "{:,.0f} MB".format),
    keys.EXIT_CODE: ("Exit status", str),
    keys.TOOL_LINE: ("Called on line", str),
    keys.HTTP_STATUS: ("HTTP status", str),
}
_NAMES = {keys.MODEL: "Model", keys.PROVIDER: "Provider", keys.TOOL_NAME: "Tool", keys.EDIT_PATH: "File"}
_TEXTS = {
    keys.URL: "URL",
    keys.INSTRUCTIONS: "Instructions",
    keys.INPUT: "Input",
    keys.PROFILE: "What the model was told about the files",
    keys.TOOL_ARGUMENTS: "Arguments",
    keys.TOOL_RESULT: "Result",
    keys.STDOUT: "Output",
    keys.STDERR: "Warnings and errors printed",
    keys.VALUE: "Value",
    keys.OUTPUT: "Output",
}


@dataclass(frozen=True)
class Block:
    title: str
    text: str
    language: str = ""


@dataclass(frozen=True)
class SpanView:
    facts: list[tuple[str, str]]
    notes: list[str]
    blocks: list[Block]
    error: str
    sent: list[Block]
    """The messages that a model was given."""
    raw: str


def span_view(span: Span) -> SpanView:
    own = span.attributes
    raw = {"attributes": own} | ({"events": [vars(event) for event in span.events]} if span.events else {})
    return SpanView(
        facts=list(_facts(span)),
        notes=_notes(span),
        blocks=[*_blocks(span), *_messages(own.get(keys.OUTPUT_MESSAGES), "Reply")],
        error=_text(own.get(keys.ERROR_TRACEBACK) or error_of(span)),
        sent=[
            *_messages(own.get(keys.SYSTEM_INSTRUCTIONS), "system"),
            *_messages(own.get(keys.INPUT_MESSAGES)),
        ],
        raw=_text(raw),
    )


def _facts(span: Span) -> Iterator[tuple[str, str]]:
    own = span.attributes
    yield from ((label, _text(own[key])) for key, label in _NAMES.items() if own.get(key))
    for key, (label, spelled) in _AMOUNTS.items():
        if isinstance(value := own.get(key), int | float) and abs(value) < 1 << 63:
            yield label, spelled(value)
        elif span.kind == "model" and key in (keys.INPUT_TOKENS, keys.OUTPUT_TOKENS, keys.COST):
            yield label, "unknown"


def _notes(span: Span) -> list[str]:
    own = span.attributes
    dropped = own.get(keys.DROPPED_BYTES)
    notes = {
        "Its output was not recorded.": span.lacks("output"),
        "Whether it worked was not recorded.": span.lacks("outcome"),
        f"{file_size(dropped) if isinstance(dropped, int) else 'Some'} of output was dropped.": dropped,
        "A secret or personal data was redacted.": own.get(keys.REDACTED),
        "The variables of earlier steps were lost.": own.get(keys.STATE_KEPT) is False,
        "This call was not made again: its result is from the journal.": own.get(keys.TOOL_REPLAYED),
        "This is housekeeping, and no step of the answer.": own.get(keys.INTERNAL),
    }
    return list(filter(notes.get, notes))


def _blocks(span: Span) -> Iterator[Block]:
    own = span.attributes
    if code := own.get(keys.CODE):
        yield Block("Code", _text(code), str(own.get(keys.LANGUAGE, "python")))
    if diff := own.get(keys.DIFF):
        yield Block("Change", _text(diff), "edit")
    if isinstance(claims := own.get(keys.CLAIMS), list):
        lines = [f"{each.get('status')}: {each.get('text')}" for each in claims if isinstance(each, Mapping)]
        yield Block("Claims, as they were found then", _text("\n".join(lines) or "None"))
    if own.get(keys.PLAN) and not own.get(keys.OUTPUT_MESSAGES):
        yield Block("Stated plan", _text(own[keys.PLAN]))
    yield from (
        Block(title, _text(own[key])) for key, title in _TEXTS.items() if own.get(key) not in (None, "")
    )


def _messages(messages: object, title: str = "") -> Iterator[Block]:
    listed = messages if isinstance(messages, list) else [messages] if messages else []
    if (earlier := len(listed) - _LAST_MESSAGES) > 0:
        yield Block("…", f"Earlier messages are left out here: {earlier:,}. The JSON download has them.")
    for message in listed[-_LAST_MESSAGES:]:
        fields = message if isinstance(message, Mapping) else {}
        parts = fields["parts"] if isinstance(fields.get("parts"), list) else [message]
        text = "\n\n".join(map(_part, parts))
        yield Block(title or str(fields.get("role", "message"))[:40], _text(text))


def _part(part: object) -> str:
    if not isinstance(part, Mapping):
        return _text(part)
    if part.get("type") != "tool_call":
        return _text(part.get("content") or part.get("response") or part)
    arguments = part.get("arguments")
    if isinstance(arguments, Mapping) and list(arguments) == ["code"]:
        arguments = arguments["code"]
    return f"→ {part.get('name')}\n{_text(arguments)}"


def _text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False, default=str)
    if (extra := len(text) - _LONGEST_TEXT) <= 0:
        return text.strip("\n")
    gap = f"\n… {extra:,} characters are left out here. The JSON download has them. …\n"
    return text[: _LONGEST_TEXT // 2] + gap + text[-_LONGEST_TEXT // 2 :]
