"""YAML in which an answer stays as it was written: NO is not false, and 007 is not 7."""

import re
from typing import Any

import yaml

from workings.grading.yaml_file import Location, YamlFile

_TEXT_KEYS = {"id", "name", "question", "category", "files", "columns", "reference", "answer", "ask", "shell"}
_TEXT_KEYS |= {"text", "not", "pattern", "writing", "label", "labels", "contains", "members", "sheets"}
_DATA_KEYS = {"rows", "json"}  # beneath these, keys are the user's own
_NOT_DECIMAL = re.compile(r"[-+]?0[0-9_xb].*|.*:.*")


class SuiteFile(YamlFile):
    most_bytes = 4 * 1024 * 1024
    most_values = 200_000

    def _plain(self, node: yaml.Node, location: Location) -> Any:
        value = super()._plain(node, location)
        if not isinstance(value, int | float):
            return value
        keys = [key for key in location if isinstance(key, str)]
        if keys and keys[-1] in _TEXT_KEYS and _DATA_KEYS.isdisjoint(keys):
            return node.value
        if isinstance(value, bool):
            is_word = not _DATA_KEYS.isdisjoint(keys) or isinstance(location[-1] if location else 0, int)
            return node.value if is_word and node.value.lower() not in ("true", "false") else value
        return node.value if _NOT_DECIMAL.fullmatch(node.value) else value
