"""Puts a call's arguments into a request. They are data: none can change its host, path or headers."""

import json
import mimetypes
import re
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from workings.tools.credentials import is_header_value
from workings.tools.encoding import with_base64
from workings.tools.openapi.operations import (
    FORM,
    MULTIPART,
    PLACEHOLDER,
    Body,
    Operation,
    Parameter,
    bare_type,
    is_json,
)
from workings.tools.tool import Binary, ToolFailed

_DELIMITERS = {"spaceDelimited": "%20", "pipeDelimited": "%7C"}


def request_parts(operation: Operation, base_url: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Keyword arguments for the HTTP client's `build_request`."""
    base = urlsplit(base_url)
    template, _, fixed_query = operation.path.partition("?")
    query = [part for part in (base.query, fixed_query) if part]
    fixed_names = {pair.partition("=")[0] for part in query for pair in part.split("&")}
    segments: dict[str, str] = {}
    headers: dict[str, str] = {}
    for argument, parameter in operation.parameters.items():
        if (value := with_base64(arguments.get(argument))) is None:
            continue
        if parameter.as_json:
            value = _json(value)
        if parameter.place == "path":
            segments[parameter.name] = _in_path(parameter, value)
        elif parameter.place == "query":
            query += [f"{key}={text}" for key, text in _pairs(parameter, value) if key not in fixed_names]
        else:
            headers[parameter.name] = unquote(",".join(_items(value, parameter.explode))).strip(" ")
            if not is_header_value(headers[parameter.name]):
                raise ToolFailed(f"{argument} goes in a header, so it must be one line of ASCII text.")
    path = "/".join(_filled(part, segments) for part in template.split("/"))
    url = base._replace(path=base.path.rstrip("/") + path, query="&".join(query), fragment="").geturl()
    parts = {"method": operation.method, "url": url, "headers": headers}
    if not (body := operation.body):
        return parts
    if body.argument:
        value = arguments.get(body.argument)
        return parts if value is None and not body.required else parts | _content(body, value, headers)
    value = {name: item for name, item in arguments.items() if name not in operation.parameters}
    return parts | _content(body, value, headers) if value or body.required else parts


def _filled(template: str, segments: dict[str, str]) -> str:
    if not (names := PLACEHOLDER.findall(template)):
        return template
    text = PLACEHOLDER.sub(lambda found: segments.get(found[1], ""), template)
    # Many servers decode %2F before they route, so an encoded slash would reach another operation.
    decoded = unquote(unquote(text))
    if re.search(r"[/\\]", decoded) or decoded.partition(";")[0] in (".", "..") or not text:
        raise ToolFailed(
            f"{names[0]} is one part of a path: it cannot be empty, '.' or '..', or hold a slash."
        )
    return text


def _json(value: Any) -> str:
    return json.dumps(with_base64(value), separators=(",", ":"), allow_nan=False)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else _json(value)


def _escaped(value: Any) -> str:
    return quote(_text(value), safe="")


def _items(value: Any, explode: bool) -> list[str]:
    if isinstance(value, dict):
        return [_escaped(key) + ("=" if explode else ",") + _escaped(item) for key, item in value.items()]
    return [_escaped(item) for item in (value if isinstance(value, list) else [value])]


def _in_path(parameter: Parameter, value: Any) -> str:
    if parameter.style == "matrix":
        return "".join(f";{key}={text}" for key, text in _pairs(parameter, value))
    items = _items(value, parameter.explode)
    if parameter.style == "label":
        return "." + ("." if parameter.explode else ",").join(items)
    return ",".join(items)


def _pairs(parameter: Parameter, value: Any) -> list[tuple[str, str]]:
    name = _escaped(parameter.name)
    if parameter.style == "deepObject":
        return _deep_pairs(parameter.name, value)
    if not parameter.explode:
        delimiter = _DELIMITERS.get(parameter.style, ",")
        return [(name, ",".join(_items(value, False)).replace(",", delimiter))]
    if isinstance(value, dict):
        return [(_escaped(k), text) for k, v in value.items() if v is not None for text in _items(v, False)]
    return [(name, text) for text in _items(value, False)]


def _deep_pairs(name: str, value: Any) -> list[tuple[str, str]]:
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return [pair for key, item in items for pair in _deep_pairs(f"{name}[{key}]", item)]
    return [] if value is None else [(_escaped(name), _escaped(value))]


def _content(body: Body, value: Any, headers: dict[str, str]) -> dict[str, Any]:
    kind = bare_type(body.media_type)
    if kind == MULTIPART:
        return {"files": _multipart(body, value)}
    media_type = body.media_type
    if "*" in media_type:
        own = value.media_type if isinstance(value, Binary) else ""
        fallback = "application/json" if is_json(kind) else "application/octet-stream"
        media_type = _safe_type(own) or fallback
    if is_json(kind):
        content = _json(value).encode()
    elif kind == FORM:
        content = _form(body, with_base64(value)).encode()
    else:
        content = value.data if isinstance(value, Binary) else _text(value).encode()
    return {"content": content, "headers": headers | {"Content-Type": media_type}}


def _safe_type(media_type: str) -> str | None:
    return media_type if re.fullmatch(r"[\w.+-]+/[\w.+-]+", media_type, re.ASCII) else None


def _form(body: Body, fields: dict[str, Any]) -> str:
    pairs = []
    for name, value in fields.items():
        encoding = body.encodings.get(name) or {}
        style = encoding.get("style", "form")
        if value is not None:
            pairs += _pairs(Parameter(name, "query", style, encoding.get("explode", style == "form")), value)
    return "&".join(f"{key}={text}" for key, text in pairs)


def _multipart(body: Body, fields: dict[str, Any]) -> list[tuple[str, tuple[str | None, bytes, str | None]]]:
    parts: list[tuple[str, tuple[str | None, bytes, str | None]]] = []
    for name, value in fields.items():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, Binary):
                media_type = _safe_type(item.media_type) or "application/octet-stream"
                parts.append(
                    (name, (name + (mimetypes.guess_extension(media_type) or ""), item.data, media_type))
                )
            elif item is not None:
                kind = "application/json" if isinstance(item, dict | list) else None
                parts.append((name, (name if name in body.files else None, _text(item).encode(), kind)))
    return parts
