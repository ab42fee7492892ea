import socket
import threading
from typing import Annotated

import pytest
import uvicorn
from fastapi import FastAPI, Form, Header, Query, Response, UploadFile
from pydantic import BaseModel

import workings
from workings.errors import ConfigError
from workings.tools.openapi import OpenApiSource
from workings.tools.tool import Binary, OutcomeUnknown, ToolFailed

app = FastAPI()
KEY = {"X-Key": "canary-of-the-shop"}


class Node(BaseModel):
    size: int
    children: list["Node"] = []


@app.get("/items/{name}", operation_id="item")
def item(name: str, tag: Annotated[list[str], Query()], x_key: Annotated[str, Header()]):
    return [name, tag, x_key == KEY["X-Key"]]


@app.post("/trees", operation_id="total")
def total(node: Node) -> int:
    return node.size + sum(map(total, node.children))


@app.post("/mirror", operation_id="mirror")
def mirror(file: UploadFile, end: Annotated[str, Form()]):
    return Response(file.file.read()[::-1] + end.encode(), media_type="image/png")


@app.post("/status", operation_id="status")
def status(code: Annotated[int, Form()]):
    return Response("because", code, {"Location": "https://127.0.0.1:9/"})


@pytest.fixture(scope="module")
def spec():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/openapi.json"
        server.should_exit = True
        thread.join()


async def test_requests_and_failures(spec):
    source = OpenApiSource("shop", spec, headers=KEY)
    tools = {tool.name: tool for tool in await source.open()}
    assert [name for name, tool in tools.items() if tool.read_only] == ["item"]
    assert list(tools["item"].input_schema["properties"]) == ["name", "tag"]
    assert await tools["item"].call({"name": "é ?#", "tag": ["a&b", "c"]}) == ["é ?#", ["a&b", "c"], True]
    for name in ("..", "a/b", "", "%2e%2e"):
        with pytest.raises(ToolFailed, match="one part of a path"):
            await tools["item"].call({"name": name})
    assert await tools["mirror"].call({"file": Binary(b"\xff1"), "end": "!"}) == Binary(
        b"1\xff!", "image/png"
    )
    for code, kind, text in [
        (409, ToolFailed, "409.*because"),
        (504, OutcomeUnknown, "504"),
        (307, ToolFailed, "origin"),
    ]:
        with pytest.raises(kind, match=text):
            await tools["status"].call({"code": code})
    await source.close()


def test_a_program_calls_the_service(spec):
    with workings.Toolbox() as tools:
        tools.add_openapi("shop", spec)
        with workings.Sandbox(tools=tools) as box:
            cell = box.run("print(await tools['shop.total'](size=1, children=[{'size': 2}]) + 1)")
    assert cell.stdout == "4\n", cell


async def test_swagger_is_refused():
    with pytest.raises(ConfigError, match="Swagger 2"):
        await OpenApiSource("old", {"swagger": "2.0"}).open()
