"""YAML that people write, read as plain data within limits, remembering the line of every value."""

import re
from pathlib import Path
from typing import Any, Self

import yaml

from workings.errors import InputError, LimitError
from workings.text import decoded

Location = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""

_TAG = "tag:yaml.org,2002:"
_ODD_SPACE = re.compile(r"(?:^ *|[:-])\xa0", re.MULTILINE)  # left by pasting from a page
_SCALARS = ("str", "int", "float", "bool", "null")


class _Loader(yaml.SafeLoader):
    """PyYAML follows YAML 1.1, where 1e-3 is text."""


_Loader.add_implicit_resolver(
    f"{_TAG}float", re.compile(r"^[-+]?[0-9]+(?:\.[0-9]*)?[eE][-+]?[0-9]+$"), list("-+0123456789")
)


class YamlFile:
    most_bytes = 256 * 1024
    most_values = 10_000  # with aliases written out
    most_levels = 20
    unique_keys = True
    loader: Any = _Loader

    def __init__(self, text: str, name: str) -> None:
        self.name, self.text = name, text
        self._lines: dict[Location, int] = {}
        self._count = 0
        try:
            self._check_depth()
            self._loader = self.loader(text)
            root = self._loader.get_single_node()
            self.data: Any = None if root is None else self._plain(root, ())
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise InputError(f"{name}, line {line}: there is a control character here. Delete it.") from None

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                content = file.read(cls.most_bytes + 1)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
        if len(content) > cls.most_bytes:
            raise LimitError(
                f"{path} is larger than {cls.most_bytes // 1024:,} KB, the limit for a YAML file."
            )
        return cls(decoded(content, path), str(path))

    def error(self, location: Location, message: str) -> InputError:
        """An error that names the line of this value, or else of the nearest one around it."""
        while location and location not in self._lines:
            location = location[:-1]
        return InputError(f"{self.name}, line {self._lines.get(location, 1)}: {message}")

    def _check_depth(self) -> None:
        """Composing has no guard on its stack."""
        depth = 0
        for event in yaml.parse(self.text, Loader=self.loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > self.most_levels:
                line = event.start_mark.line + 1 if event.start_mark else 1
                raise LimitError(f"{self.name}, line {line}: it is nested more than {self.most_levels} deep.")

    def _plain(self, node: yaml.Node, location: Location) -> Any:
        self._lines.setdefault(location, node.start_mark.line + 1)
        self._count += 1
        if self._count > self.most_values or len(location) > self.most_levels:
            raise LimitError(
                f"{self.name} has more than {self.most_values:,} values or {self.most_levels} levels "
                "once its aliases are written out."
            )
        kind = node.tag.removeprefix(_TAG)
        if isinstance(node, yaml.SequenceNode) and kind == "seq":
            return [self._plain(item, (*location, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode) and kind == "map":
            return self._mapping(node, location)
        return self._scalar(node, kind, location)

    def _scalar(self, node: yaml.Node, kind: str, location: Location) -> Any:
        if isinstance(node, yaml.ScalarNode) and kind in ("timestamp", "value"):
            return node.value
        if not isinstance(node, yaml.ScalarNode) or kind not in _SCALARS:
            raise self.error(location, f"the tag {kind!r:.80} is not allowed. Quote text that starts with !.")
        try:
            return self._loader.construct_object(node)
        except (ValueError, LookupError):
            raise self.error(location, f"{node.value!r:.40} is not a valid {kind}.") from None

    def _mapping(self, node: yaml.MappingNode, location: Location) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(location, "a key must be a word. Quote text that starts with { or [.")
            place = (*location, key.value)
            self._lines[place] = key.start_mark.line + 1
            if key.value in own and self.unique_keys:
                raise self.error(place, f"{key.value!r:.80} is given twice. Is a dash missing before it?")
            item = self._plain(value, place)
            if key.tag != f"{_TAG}merge":
                own[key.value] = item
                continue
            for each in item if isinstance(item, list) else [item]:
                if not isinstance(each, dict):
                    raise self.error(place, "<< takes a mapping, such as an *alias of one.")
                merged = each | merged
        return merged | own

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> InputError:
        problem, mark, start = error.problem or "", error.problem_mark, error.context_mark
        if start and ("end of stream" in problem or "stream end" in problem):
            mark, advice = start, "Close the quote or bracket that opens here."
        elif "escape" in problem or "escape" in (error.context or ""):
            advice = "Put text with backslashes in single quotes."
        elif r"'\t'" in problem:
            advice = "Indent with spaces, not tabs."
        elif self.text.lstrip().startswith("```"):
            advice = "Delete the ``` lines around it."
        elif (odd := _ODD_SPACE.search(self.text)) is not None:
            odd_line = self.text.count("\n", 0, odd.start()) + 1
            advice = f"Line {odd_line} has a no-break space where a plain one belongs."
        else:
            advice = "Check the indentation, and quote text that has any of : [ { # * in it."
        line = mark.line + 1 if mark else 1
        return InputError(f"{self.name}, line {line}: this is not valid YAML: {problem}. {advice}")
