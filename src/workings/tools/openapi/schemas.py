"""Turns OpenAPI's schemas into JSON Schema that stands alone."""

import re
from typing import Any
from urllib.parse import unquote

from workings.errors import ConfigError

_ONE = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
_SEVERAL = ("allOf", "anyOf", "oneOf", "prefixItems")
_NAMED = ("properties", "patternProperties", "dependentSchemas")
_DROPPED = ("nullable", "discriminator", "xml", "externalDocs", "example", "$id", "$schema", "$defs")


def follow(document: dict[str, Any], node: Any) -> dict[str, Any]:
    """The object that `node` is, or refers to."""
    seen = set()
    while isinstance(node, dict) and "$ref" in node:
        reference = node["$ref"]
        if reference in seen:
            raise ConfigError(f"the reference {reference} leads only to itself")
        seen.add(reference)
        target = _target(document, reference)
        node = (target if isinstance(target, dict) else {}) | {k: v for k, v in node.items() if k != "$ref"}
    return node if isinstance(node, dict) else {}


def _target(document: dict[str, Any], reference: str) -> Any:
    if not reference.startswith("#/"):
        raise ConfigError(f"the reference {reference} is outside the document; bundle the spec into one file")
    node: Any = document
    for step in unquote(reference[2:]).split("/"):
        try:
            node = node[int(step) if isinstance(node, list) else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            raise ConfigError(f"the reference {reference} leads nowhere") from None
    return node


class Schemas:
    """Each referenced schema is converted once, and shared by the tools that use it."""

    def __init__(self, document: dict[str, Any], *, for_requests: bool) -> None:
        self._document = document
        self._absent = "readOnly" if for_requests else "writeOnly"
        self._names: dict[str, str] = {}
        self._taken: set[str] = set()
        self._converted: dict[str, tuple[Any, dict[str, None]]] = {}

    def standalone(self, schema: dict[str, Any]) -> dict[str, Any]:
        wanted: dict[str, None] = {}
        root: dict[str, Any] = self._convert(schema, wanted)
        definitions = {}
        queue = list(wanted)
        for reference in queue:
            if self._names[reference] in definitions:
                continue
            if reference not in self._converted:
                follow(self._document, {"$ref": reference})
                needs: dict[str, None] = {}
                self._converted[reference] = self._convert(_target(self._document, reference), needs), needs
            definitions[self._names[reference]], needs = self._converted[reference]
            queue += needs
        return root | {"$defs": definitions} if definitions else root

    def flattened(self, schema: Any) -> dict[str, Any]:
        """With the parts of an `allOf` joined, where they are only lists of properties."""
        whole = follow(self._document, schema)
        parts = [self.flattened(part) for part in whole.get("allOf", ())]
        if not parts or any(part.keys() & {*_SEVERAL, "not", "if"} for part in parts):
            return whole
        joined: dict[str, Any] = {}
        for part in (*parts, whole):
            properties = dict(joined.get("properties", {}))
            for name, value in part.get("properties", {}).items():
                properties[name] = {"allOf": [properties[name], value]} if name in properties else value
            required = [*joined.get("required", ()), *required_names(part)]
            joined |= part | {"properties": properties, "required": required}
        del joined["allOf"]
        return joined

    def is_absent(self, schema: Any) -> bool:
        return follow(self._document, schema).get(self._absent) is True

    def _name(self, reference: str) -> str:
        if reference not in self._names:
            name = re.sub(r"[^\w.-]", "_", reference.rpartition("/")[2], flags=re.ASCII)
            while name in self._taken:
                name += "_"
            self._taken.add(name)
            self._names[reference] = name
        return self._names[reference]

    def _convert(self, schema: Any, wanted: dict[str, None]) -> Any:
        if not isinstance(schema, dict):
            return schema if isinstance(schema, bool) else {}
        result: dict[str, Any] = {}
        for key, value in schema.items():
            if key == "$ref":
                wanted[value] = None
                result[key] = f"#/$defs/{self._name(value)}"
            elif key in _ONE:
                result[key] = self._convert(value, wanted)
            elif key in _SEVERAL:
                result[key] = [self._convert(item, wanted) for item in value]
            elif key in _NAMED:
                result[key] = {name: self._convert(item, wanted) for name, item in (value or {}).items()}
            elif key == "required":
                properties = schema.get("properties") or {}
                names = dict.fromkeys(required_names(schema))
                result[key] = [name for name in names if not self.is_absent(properties.get(name))]
            elif key not in _DROPPED and not key.startswith("x-"):
                result[key] = value
        for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
            if isinstance(result.get(flag), bool) and result.pop(flag) and bound in result:
                result[flag] = result.pop(bound)
        if "discriminator" in schema and "oneOf" in result and "anyOf" not in result:
            # The discriminator tells the choices apart, so more than one may fit.
            result["anyOf"] = result.pop("oneOf")
        return _or_null(result) if schema.get("nullable") is True else result


def required_names(schema: dict[str, Any]) -> list[str]:
    names = schema.get("required")
    return names if isinstance(names, list) else []


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    if isinstance(schema.get("type"), str) and not schema.keys() & {"$ref", "enum", *_SEVERAL}:
        return schema | {"type": [schema["type"], "null"]}
    described = {"description": schema.pop("description")} if "description" in schema else {}
    return {"anyOf": [schema, {"type": "null"}], **described}
