"""Tells a call that runs SQL from any other, and lays out its rows as a table under the query's own column names."""

import ast
import contextlib
import json
import re
from typing import Any

from workings.trace.formats.fields import get

_RUNS_QUERIES = {"query", "queries", "db", "database", "execute", "run", "warehouse", "bigquery", "postgres"}
_ONLY_LOOKS_AT_THEM = {"checker", "check", "validate", "validator", "lint", "format", "generate", "write"}
_OPENING = r"(?:\s|\(|--[^\n]*+\n|/\*.*?\*/)*+"
_STATEMENT = re.compile(
    rf"{_OPENING}(?:select|with|insert|update|delete|create|drop|alter|merge|pragma|show|describe|explain)\b",
    re.I | re.S,
)
_UNMISTAKABLE = re.compile(
    rf"{_OPENING}(?:select\s+(?:['\d*]|\w+\(|.{{1,2000}}?\sfrom\s+\S+\s*(?:;|$|(?:as\s+)?\w*\s*"
    r"(?:where|group|order|join|left|inner|limit|union)\b))|with\s+\w+\s+as\s*\(|insert\s+into\b"
    r"|update\s+\S+\s+set\b|delete\s+from\b)",
    re.I | re.S,
)
_MOST_CHARACTERS = 1 << 20


def query_in(words: set[str], arguments: Any) -> str | None:
    """`words` are those of the tool's name. A search for "show me the plan" is no query."""
    text = get(arguments, "sql", "sql_query", "query", "statement", "input", "__arg1")
    text = arguments if isinstance(arguments, str) else text
    if not isinstance(text, str) or words & _ONLY_LOOKS_AT_THEM:
        return None
    if words & {"sql", "sqlite", "duckdb", "mysql"} or get(arguments, "sql", "sql_query"):
        return text if _STATEMENT.match(text) or text.strip().count(" ") > 2 else None
    return text if words & _RUNS_QUERIES and _UNMISTAKABLE.match(text) else None


def as_table(query: str, result: str) -> str | None:
    """None unless the result is a list of rows, in Python's notation or in JSON."""
    data = _data_in(result) if len(result) <= _MOST_CHARACTERS else None
    names, rows = get(data, "columns"), get(data, "rows", "data") or data
    if not (isinstance(rows, list) and rows):
        return None
    if all(isinstance(row, dict) and row.keys() == rows[0].keys() for row in rows):
        names, rows = list(rows[0]), [[row[name] for name in rows[0]] for row in rows]
    if not all(isinstance(row, list) and len(row) == len(rows[0]) for row in rows):
        return None
    names = names if isinstance(names, list) else _column_names(query)
    if len(names) != len(rows[0]) or not names:
        return None
    lines = [names, ["---"] * len(names), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def _cell(value: Any) -> str:
    return " ".join(str(value).replace("|", "¦").split())


def _column_names(query: str) -> list[str]:
    from workings.derivations.sql import column_names  # its parser is slow to import

    return column_names(query)


def _data_in(text: str) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text, parse_float=str)
    with contextlib.suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return _literal(ast.parse(text.strip(), mode="eval").body)
    return None


def _literal(node: ast.expr) -> Any:
    """As `ast.literal_eval`, and with the decimals and dates that drivers give."""
    match node:
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return list(map(_literal, items))
        case ast.Dict(keys=names, values=values):
            return {
                str(name and _literal(name)): _literal(each) for name, each in zip(names, values, strict=True)
            }
        case ast.Call(func=ast.Name(id="Decimal"), args=[number]):
            return _literal(number)
        case ast.Call(func=ast.Attribute(attr="date" | "datetime"), args=parts):
            year, month, day, *time = map(_literal, parts)
            return f"{year}-{month:02}-{day:02} {':'.join(f'{part:02}' for part in time[:3])}".strip()
    return ast.literal_eval(node)
