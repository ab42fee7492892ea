"""Reads JSON or YAML as people save it, into JSON data."""

import codecs
import json
import re
from pathlib import Path
from typing import Any

import yaml

from workings.errors import ConfigError, LimitError

_DEEPEST = 150
_MOST_VALUES = 3_000_000
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])")
_TAG = "tag:yaml.org,2002:"
_Parser: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def read_file(path: Path, most_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)
    except (OSError, ValueError) as error:
        raise ConfigError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    if len(content) > most_bytes:
        raise LimitError(f"{path} is over the limit of {most_bytes // 2**20} MB.")
    return content


def parse_document(content: bytes, origin: str, *, unique_keys: bool = False) -> Any:
    text = _decoded(content, origin).replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    try:
        if text.lstrip().startswith(("{", "[", "//", "/*")):
            try:
                return _from_json(text, unique_keys)
            except json.JSONDecodeError:
                if not origin.lower().endswith((".yaml", ".yml")):
                    raise
        return _from_yaml(text, unique_keys)
    except json.JSONDecodeError as error:
        raise ConfigError(f"{origin}, line {error.lineno}: not valid JSON: {error.msg}.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(f"{origin}{line}: not valid YAML: {error.problem}.") from None
    except RecursionError:
        raise LimitError(f"{origin} is nested too deeply.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise ConfigError(f"{origin}: {str(error).splitlines()[0]}.") from None


def _decoded(content: bytes, origin: str) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in content[:2]:
        encoding = json.detect_encoding(content)
    else:
        encoding = "utf-8"
    try:
        return content.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{origin}, line {line}: this is not UTF-8 text. Save it as UTF-8.") from None


def _from_json(text: str, unique_keys: bool) -> Any:
    hook = _unique if unique_keys else None
    try:
        return json.loads(text, object_pairs_hook=hook)
    except json.JSONDecodeError:
        for pattern in (_COMMENT, _LAST_COMMA):
            text = pattern.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
        return json.loads(text, object_pairs_hook=hook)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key!r} is there twice")
        mapping[key] = value
    return mapping


def _from_yaml(text: str, unique_keys: bool) -> Any:
    depth = 0
    # The C parser has no guard on its stack.
    for event in yaml.parse(text, Loader=_Parser):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _DEEPEST:
            raise RecursionError
    root = yaml.compose(text, Loader=_Parser)
    budget = min(_MOST_VALUES, 10_000 + 10 * len(text))

    def plain(node: yaml.Node) -> Any:
        nonlocal budget
        if (budget := budget - 1) < 0:
            raise ValueError("it holds too many values, once its aliases are filled in")
        if isinstance(node, yaml.SequenceNode):
            return [plain(item) for item in node.value]
        if not isinstance(node, yaml.MappingNode):
            return _scalar(node)
        merged: dict[str, Any] = {}
        pairs = []
        for key, child in node.value:
            value = plain(child)
            if key.tag == _TAG + "merge":
                for base in value if isinstance(value, list) else [value]:
                    merged = (base if isinstance(base, dict) else {}) | merged
            elif isinstance(key, yaml.ScalarNode):
                pairs.append((key.value, value))
            else:
                raise ValueError(f"the key on line {key.start_mark.line + 1} is not text")
        return merged | (_unique(pairs) if unique_keys else dict(pairs))

    return None if root is None else plain(root)


def _scalar(node: yaml.Node) -> Any:
    """Only what JSON would read as such is a number or a boolean: NO, 007, 12:30 and dates stay text."""
    kind, text = node.tag.removeprefix(_TAG), node.value
    if kind == "null":
        return None
    if kind == "bool" and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if kind in ("int", "float") and re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?", text):
        return Written(text) if kind == "float" else int(text)
    return text


class Written(float):
    """A number that remembers its spelling, as 3.10 in a command line is not 3.1."""

    def __init__(self, text: str) -> None:
        self.text = text
