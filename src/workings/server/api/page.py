"""The OpenAPI description as a page that runs no script and loads nothing."""

import base64
import hashlib
import json
from collections.abc import Iterator
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from workings.render.pages import render_page

router = APIRouter()

Schema = dict[str, Any]


@router.get("/api/docs", include_in_schema=False)
def docs(request: Request) -> HTMLResponse:
    spec = request.app.openapi()
    routes = [
        {
            "method": method.upper(),
            "path": path,
            "about": operation.get("description") or operation.get("summary", ""),
            "fields": list(_fields(operation, spec.get("components", {}).get("schemas", {}))),
            "takes": list(operation.get("requestBody", {}).get("content", ())),
        }
        for path, operations in spec["paths"].items()
        for method, operation in operations.items()
    ]
    page = render_page("api.html", info=spec["info"], routes=routes)
    style = page.partition("<style>")[2].partition("</style>")[0]
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; frame-ancestors 'none'; base-uri 'none'"
    return HTMLResponse(page, headers={"content-security-policy": policy})


def _fields(operation: Schema, named: dict[str, Schema]) -> Iterator[dict[str, str]]:
    for each in operation.get("parameters", ()):
        yield _field(each["name"], each["in"], each.get("schema", {}), each.get("required", False))
    for content in operation.get("requestBody", {}).get("content", {}).values():
        body = content.get("schema", {})
        body = named.get(body.get("$ref", "").rpartition("/")[2], body)
        for name, schema in body.get("properties", {}).items():
            yield _field(name, "body", schema, name in body.get("required", ()))


def _field(name: str, place: str, schema: Schema, required: bool) -> dict[str, str]:
    kinds = (each.get("type", "object") for each in schema.get("anyOf", [schema]))
    return {
        "name": name,
        "place": place,
        "type": " or ".join(dict.fromkeys(str(kind) for kind in kinds if kind != "null")),
        "default": "required" if required else json.dumps(schema["default"]) if "default" in schema else "",
        "about": schema.get("description", ""),
    }
