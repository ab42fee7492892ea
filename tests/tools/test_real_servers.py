"""Third-party MCP servers, called from a program in a sandbox."""

import json
import os
import subprocess
import sys

import pytest
from support.listening import free_port, listening

import workings

pytestmark = pytest.mark.slow

PYTHON = (
    "mcp-server-time==2026.10.19 mcp-server-git==2026.10.19 fastmcp[code-mode]==4.2.10 pydantic-monty==1.7.0"
)
NESTED = """
from fastmcp import FastMCP
from fastmcp.experimental.transforms.code_mode import CodeMode
server = FastMCP("inner", transforms=[CodeMode()])
@server.tool
def order(number: int) -> dict:
    return {"number": number}
server.run(show_banner=False)
"""
# The server has no setting for its address, and would listen on all of them.
LOOPBACK = """data:text/javascript,import net from "net"; const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (port, done) { return listen.call(this, port, "127.0.0.1", done) }"""


def printed(folder, servers, program):
    (folder / "tools.json").write_text(json.dumps({"mcpServers": servers}))
    with workings.Toolbox.from_file(folder / "tools.json") as tools, workings.Sandbox(tools=tools) as box:
        cell = box.run(program)
    assert cell.error is None, cell
    return cell.stdout.splitlines()


def test_python_servers_and_one_in_code_mode(tmp_path):
    uv = [sys.executable, "-m", "uv", "-q"]
    subprocess.run([*uv, "venv", "--python", sys.executable, tmp_path / "env"], check=True)
    subprocess.run([*uv, "pip", "install", "--python", tmp_path / "env", *PYTHON.split()], check=True)
    subprocess.run(["git", "init", "-q", tmp_path / "repo"], check=True)
    (tmp_path / "repo" / "new.txt").touch()
    quiet = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_TELEMETRY_MODE": "off", "HOME": str(tmp_path)}
    servers = {
        "time": {"command": "env/bin/mcp-server-time"},
        "git": {"command": "env/bin/mcp-server-git"},
        "inner": {"command": "env/bin/python", "args": ["-c", NESTED], "env": quiet},
    }
    program = """
time = await tools["time.convert_time"](source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo")
print(time["target"]["datetime"][11:16])
print("new.txt" in await tools["git.git_status"](repo_path="repo"))
print("order" in str(await tools["inner.search"](query="order")))
print(repr(await tools["inner.execute"](code="return await call_tool('order', {'number': 7})")))
"""
    assert printed(tmp_path, servers, program) == ["21:00", "True", "True", "{'number': 7}"]


@pytest.mark.exhaustive
def test_node_servers(tmp_path):
    packages = [f"@modelcontextprotocol/server-{name}@2026.8.31" for name in ("everything", "filesystem")]
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
    subprocess.run(["npm", "install", "--prefix", tmp_path, *flags, *packages], check=True)
    everything = str(tmp_path / "node_modules/.bin/mcp-server-everything")
    (tmp_path / "files").mkdir()
    (tmp_path / "files" / "a.png").write_bytes(b"canary")
    port = free_port()
    servers = {
        "piped": {"command": everything},
        "web": {"url": f"http://127.0.0.1:{port}/mcp"},
        "files": {"command": "node_modules/.bin/mcp-server-filesystem", "args": ["files"]},
    }
    program = f"""
print(await tools["web.echo"](message="hi"))
print((await tools["piped.get-tiny-image"]())[1].read()[1:4])
print((await tools["files.read_media_file"](path={str(tmp_path / "files" / "a.png")!r})).read())
"""
    command = ["node", "--import", LOOPBACK, everything, "streamableHttp"]
    with listening(command, port, {"PATH": os.environ["PATH"], "PORT": str(port)}):
        assert printed(tmp_path, servers, program) == ["Echo: hi", "b'PNG'", "b'canary'"]
