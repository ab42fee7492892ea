"""Reads a spec's operations: their arguments, and where each goes in a request."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from workings.errors import ConfigError
from workings.tools.openapi.schemas import Schemas, follow, required_names

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_METHODS = ("get", "head", "post", "put", "patch", "delete", "options")
# These say who is calling, where the request goes, or what it is. No argument may set them.
_RESERVED_HEADER = re.compile(
    r"accept(-encoding)?|authorization|connection|content-(length|type)|cookie|expect|forwarded|host|proxy-.*|te"
    r"|transfer-encoding|upgrade|x-forwarded-.*|x-(http-)?method(-override)?|x-(original|rewrite)-url"
)


@dataclass(frozen=True)
class Parameter:
    name: str
    place: str
    style: str
    explode: bool
    as_json: bool = False


@dataclass
class Body:
    media_type: str
    required: bool
    argument: str | None = None
    """The argument that holds all of it. With None, it is made of the arguments that are no parameters."""
    files: frozenset[str] = frozenset()
    encodings: dict[str, Any] = field(default_factory=dict)


@dataclass
class Operation:
    name: str
    description: str
    method: str
    path: str
    servers: list[Any]
    parameters: dict[str, Parameter] = field(default_factory=dict)
    """By the name of the argument."""
    body: Body | None = None
    input_schema: dict[str, Any] = field(default_factory=dict)
    output_schema: dict[str, Any] | None = None


def is_json(media_type: str) -> bool:
    return bare_type(media_type).endswith(("/json", "+json"))


def bare_type(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


class OperationReader:
    def __init__(self, document: dict[str, Any], fixed_headers: Collection[str]) -> None:
        self._document = document
        self._fixed_headers = {name.lower().replace("_", "-") for name in fixed_headers}
        self._inputs = Schemas(document, for_requests=True)
        self._outputs = Schemas(document, for_requests=False)

    def operations(self) -> Iterator[Operation]:
        names: set[str] = set()
        for path, item in self._follow(self._document.get("paths")).items():
            if path.startswith("x-"):
                continue
            item = self._follow(item)
            for method in (key for key in item if key in _METHODS):
                try:
                    operation = self._operation(method, path, item)
                except ConfigError as error:
                    raise ConfigError(f"{method.upper()} {path}: {error}") from None
                except (AttributeError, KeyError, TypeError, RecursionError) as error:
                    raise ConfigError(f"{method.upper()} {path} is not valid OpenAPI ({error!r})") from None
                while operation.name in names:
                    operation.name += f"_{method}"
                names.add(operation.name)
                yield operation

    def _follow(self, node: Any) -> dict[str, Any]:
        return follow(self._document, node)

    def _operation(self, method: str, path: str, item: dict[str, Any]) -> Operation:
        spec = item[method]
        texts = dict.fromkeys(str(spec[key]).strip() for key in ("summary", "description") if spec.get(key))
        operation = Operation(
            name=str(spec.get("operationId") or "_".join([method, *re.findall(r"\w+", path)])),
            description="\n\n".join(texts) or f"{method.upper()} {path}",
            method=method.upper(),
            path="/" + path.partition("#")[0].removeprefix("/"),
            servers=spec.get("servers") or item.get("servers") or self._document.get("servers") or [],
            output_schema=None if method == "head" else self._output(spec),
        )
        schema: dict[str, Any] = {"type": "object", "properties": {}, "required": []}
        schema["additionalProperties"] = False
        declared = {("path", name): {"schema": {"type": "string"}} for name in PLACEHOLDER.findall(path)}
        for node in (*(item.get("parameters") or ()), *(spec.get("parameters") or ())):
            parameter = self._follow(node)
            declared[parameter["in"], str(parameter["name"])] = parameter
        for (place, name), parameter in declared.items():
            if place in ("path", "query") or (place == "header" and self._is_free_header(name)):
                self._add_parameter(operation, schema, place, name, parameter)
        request_body = self._follow(spec.get("requestBody"))
        if request_body.get("content"):
            operation.body = self._add_body(schema, request_body)
        operation.input_schema = self._inputs.standalone(schema)
        return operation

    def _is_free_header(self, name: str) -> bool:
        name = name.lower().replace("_", "-")
        return name not in self._fixed_headers and not _RESERVED_HEADER.fullmatch(name)

    def _add_parameter(
        self, operation: Operation, schema: dict[str, Any], place: str, name: str, spec: dict[str, Any]
    ) -> None:
        argument = re.sub(r"\W+", "_", name).strip("_") if re.search(r"\W", name) else name
        while not argument or argument in schema["properties"]:
            argument += f"_{place}"
        media_type, holder = next(iter((spec.get("content") or {"": spec}).items()))
        style = spec.get("style", "form" if place == "query" else "simple")
        explode = spec.get("explode", style == "form")
        operation.parameters[argument] = Parameter(name, place, style, explode, is_json(media_type))
        schema["properties"][argument] = _described(holder.get("schema"), spec)
        if place == "path" or spec.get("required"):
            schema["required"].append(argument)

    def _add_body(self, schema: dict[str, Any], spec: dict[str, Any]) -> Body:
        media_type = min(spec["content"], key=lambda t: (not is_json(t), t != MULTIPART, t != FORM))
        content = spec["content"][media_type] or {}
        whole = self._inputs.flattened(content.get("schema"))
        if media_type == "*/*" and whole.get("type", "object") != "string":
            media_type = "application/json"
        body = Body(media_type, bool(spec.get("required")), encodings=content.get("encoding") or {})
        fields = {k: v for k, v in (whole.get("properties") or {}).items() if not self._inputs.is_absent(v)}
        body.files = frozenset(name for name, value in fields.items() if self._is_file(value))
        structured = is_json(media_type) or bare_type(media_type) in (FORM, MULTIPART)
        required = [name for name in required_names(whole) if name in fields]
        plain = not whole.keys() & {"allOf", "anyOf", "oneOf", "not", "if", "patternProperties"}
        if structured and fields and plain and not fields.keys() & schema["properties"].keys():
            schema["properties"] |= fields
            schema["required"] += required if body.required else []
            schema["additionalProperties"] = whole.get("additionalProperties", False)
            return body
        body.argument = "body"
        while body.argument in schema["properties"]:
            body.argument = "request_" + body.argument
        if structured:
            value = content.get("schema") if is_json(media_type) else {"type": "object"} | whole
        elif media_type.startswith("text/") or bare_type(media_type).endswith("xml"):
            value = {"type": "string", "description": f"As {media_type}."}
        else:
            value = {"type": "string", "format": "binary"}
        schema["properties"][body.argument] = _described(value, spec)
        schema["required"] += [body.argument] if body.required else []
        return body

    def _is_file(self, node: Any) -> bool:
        schema = self._follow(node)
        choices = [schema, *map(self._follow, (schema.get("items"), *schema.get("anyOf", ())))]
        return any(choice.get("format") == "binary" or "contentMediaType" in choice for choice in choices)

    def _output(self, spec: dict[str, Any]) -> dict[str, Any] | None:
        responses = {str(status): value for status, value in (spec.get("responses") or {}).items()}
        for status in sorted(status for status in responses if status.startswith("2")):
            content = self._follow(responses[status]).get("content") or {}
            for media_type in sorted(content, key=lambda t: not is_json(t)):
                if is_json(media_type) or media_type == "*/*":
                    schema = self._follow((content[media_type] or {}).get("schema"))
                    return self._outputs.standalone(schema) or None
                return {"type": "string"} | ({} if is_text(media_type) else {"format": "binary"})
        return None


def is_text(media_type: str) -> bool:
    kind = bare_type(media_type)
    textual = kind.endswith(("/xml", "+xml", "yaml", "ndjson", "javascript")) and not kind.startswith(
        "image/"
    )
    return kind.startswith("text/") or textual


def _described(schema: Any, owner: dict[str, Any]) -> dict[str, Any]:
    given: dict[str, Any] = schema if isinstance(schema, dict) else {}
    return given | {"description": owner["description"]} if owner.get("description") else given
