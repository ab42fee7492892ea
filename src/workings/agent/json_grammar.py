"""A GBNF grammar that holds a local model to the outline of a JSON Schema: its keys, types and choices.

llama.cpp has a converter, but a client's schema can make its grammars so ambiguous that sampling never ends. This
one is small and has one reading of any text. What it leaves free is checked afterwards, like all the rest.
"""

import json
from collections.abc import Mapping
from typing import Any

_MOST_RULES, _MOST_LEVELS, _MOST_LITERAL_CHARACTERS = 300, 12, 10_000
_SCALARS = ("string", "number", "integer", "boolean", "null")
_ANY_JSON = r"""
value ::= object | array | string | number | boolean | null
object ::= "{" (string ": " value (", " string ": " value)*)? "}"
array ::= "[" (value (", " value)*)? "]"
string ::= "\"" ([^"\\`\x00-\x1f] | "\\" ["\\nt])* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,18})
number ::= integer ("." [0-9]{1,18})? ([eE] [-+]? [0-9]{1,2})?
boolean ::= "true" | "false"
null ::= "null"
"""


def grammar_for(schema: Mapping[str, Any]) -> str:
    rules: list[str] = []
    room = _MOST_LITERAL_CHARACTERS

    def fits(literals: Any) -> bool:
        nonlocal room
        if isinstance(literals, list | dict) and literals and room > 0:
            room -= len(json.dumps(list(literals)))
            return room > 0
        return False

    def named(part: Any, level: int) -> str:
        if not isinstance(part, Mapping) or level > _MOST_LEVELS or len(rules) >= _MOST_RULES:
            return "value"
        rules.append("")
        number = len(rules) - 1
        rules[number] = f"part-{number} ::= {body(part, level + 1)}"
        return f"part-{number}"

    def body(part: Mapping[str, Any], level: int) -> str:
        if isinstance(reference := part.get("$ref"), str):
            return named(_target(schema, reference), level)
        choices: Any = [part["const"]] if "const" in part else part.get("enum")
        if fits(choices):
            return " | ".join(dict.fromkeys(map(_literal, choices)))
        kind = part.get("type")
        options = [{**part, "type": each} for each in kind] if isinstance(kind, list) else part.get("anyOf")
        if isinstance(options, list):
            others = [
                each for each in options if not (isinstance(each, Mapping) and each.get("type") == "null")
            ]
            if len(others) != 1 or (other := named(others[0], level)) == "value":
                return "value"
            return other if len(options) == 1 else f"{other} | null"
        if kind == "object" and isinstance(fields := part.get("properties"), dict) and fits(fields):
            pairs = (f'{_literal(name)} ": " {named(field, level)}' for name, field in fields.items())
            return '"{" ' + ' ", " '.join(pairs) + ' "}"'
        if kind == "array" and "prefixItems" not in part:
            item = named(part.get("items"), level)
            return f'"[" ({item} (", " {item})*)? "]"'
        return str(kind) if kind in (*_SCALARS, "object", "array") else "value"

    root = named({**schema, "type": "object"}, 0)
    return "\n".join([f"root ::= {root}", *rules]) + _ANY_JSON


def _target(schema: Any, reference: str) -> Any:
    """None unless the reference is a plain path from the root."""
    start, *path = reference.split("/")
    for name in path:
        schema = schema.get(name) if isinstance(schema, Mapping) else None
    return schema if start == "#" else None


def _literal(value: Any) -> str:
    return json.dumps(json.dumps(value, ensure_ascii=False), ensure_ascii=False)
