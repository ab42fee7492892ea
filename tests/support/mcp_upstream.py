"""A small MCP server for the tests of sources. Its arguments are a transport and a port."""

import asyncio
import base64
import os
import sys

from mcp import types
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel

server = MCPServer("upstream")


class Verdict(BaseModel):
    result: str


@server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@server.tool()
def verdicts() -> list[Verdict]:
    return [Verdict(result="pass")]


@server.tool()
def verdict() -> Verdict:
    return Verdict(result="pass")


@server.tool(structured_output=False)
def say(texts: list[str]):
    return [types.TextContent(type="text", text=text) for text in texts]


@server.tool(structured_output=False)
def mirror(image: str):
    data = base64.b64encode(base64.b64decode(image)[::-1]).decode()
    return types.ImageContent(type="image", data=data, mime_type="image/png")


@server.tool()
def refuse() -> str:
    raise ToolError("no such order")


@server.tool()
def has_variable(name: str) -> bool:
    return name in os.environ


@server.tool()
def pid() -> int:
    print("chatter\n" * 50_000, file=sys.stderr)
    return os.getpid()


@server.tool()
async def wait() -> None:
    await asyncio.sleep(600)


@server.tool()
def die() -> None:
    print("out of cheese", file=sys.stderr, flush=True)
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run(sys.argv[1], host="127.0.0.1", port=int(sys.argv[2]))
    else:
        server.run()
