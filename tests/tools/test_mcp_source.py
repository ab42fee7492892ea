import asyncio
import sys
from pathlib import Path

import pytest
from support.listening import free_port, listening

from workings.errors import ConfigError
from workings.tools import mcp_source
from workings.tools.mcp_source import McpSource
from workings.tools.tool import Binary, OutcomeUnknown, ToolFailed

SERVER = str(Path(__file__).parents[1] / "support" / "mcp_upstream.py")


async def opened(source):
    return {tool.name: tool for tool in await source.open()}


async def test_plain_values_and_a_restart_over_stdio(monkeypatch, capfd):
    monkeypatch.setenv("HOST_ONLY", "1")
    source = McpSource("up", command=sys.executable, args=[SERVER], env={"GIVEN": "1"})
    tools = await opened(source)
    try:
        assert (tools["add"].read_only, tools["say"].read_only) == (True, False)
        assert tools["add"].output_schema == {"type": "integer"}
        assert await tools["verdicts"].call({}) == [await tools["verdict"].call({})] == [{"result": "pass"}]
        texts = ['{"a": "[1]"}', "12", "[oops"]
        assert await tools["say"].call({"texts": texts}) == [{"a": "[1]"}, "12", "[oops"]
        assert await tools["mirror"].call({"image": Binary(b"\xff\x00")}) == Binary(b"\x00\xff", "image/png")
        assert [await tools["has_variable"].call({"name": n}) for n in ("GIVEN", "HOST_ONLY")] == [
            True,
            False,
        ]
        with pytest.raises(ToolFailed, match="no such order"):
            await tools["refuse"].call({})
        first = await tools["pid"].call({})
        lost = await asyncio.gather(tools["wait"].call({}), tools["die"].call({}), return_exceptions=True)
        assert [type(error) for error in lost] == [OutcomeUnknown] * 2
        assert "out of cheese" in str(lost[1])
        assert await tools["pid"].call({}) != first
    finally:
        await source.close()
    assert "chatter" not in capfd.readouterr().err


async def test_a_start_that_fails_shows_stderr_without_secrets():
    code = "import os; exit('bad key ' + os.environ['UP_TOKEN'])"
    source = McpSource("up", command=sys.executable, args=["-c", code], env={"UP_TOKEN": "canary-of-up"})
    with pytest.raises(ConfigError, match=r"(?s)'up'.*bad key \[REDACTED"):
        await source.open()


async def test_a_start_that_hangs(monkeypatch):
    monkeypatch.setattr(mcp_source, "START_SECONDS", 0.3)
    with pytest.raises(ConfigError, match=r"(?s)no answer.*warming"):
        await McpSource("up", command="sh", args=["-c", "echo warming >&2; cat >/dev/null; :"]).open()


@pytest.mark.slow
@pytest.mark.parametrize(("transport", "path"), [("streamable-http", "mcp"), ("sse", "sse")])
async def test_over_http(transport, path):
    port = free_port()
    source = McpSource("up", url=f"http://127.0.0.1:{port}/{path}")
    try:
        with listening([sys.executable, SERVER, transport, str(port)], port):
            tools = await opened(source)
            assert await tools["add"].call({"a": 1, "b": 2}) == 3
            with pytest.raises(OutcomeUnknown):
                await tools["die"].call({})
        with pytest.raises(ToolFailed):
            await tools["add"].call({"a": 1, "b": 2})
    finally:
        await source.close()
