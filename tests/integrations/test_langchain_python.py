import base64
import json

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from support.langchain_models import calling, chat_model, results
from support.model_servers import ModelServer, Turn

from workings import AsyncSandbox, InputError, Limits, Sandbox, SandboxError, integrations

CHART = "import matplotlib.pyplot as plt; plt.plot([1, x]); plt.show()"


def call(tool, code):
    return tool.invoke({"type": "tool_call", "id": "1", "name": tool.name, "args": {"code": code}})


@pytest.mark.parametrize("way", ["sync", "async"])
async def test_an_agent_keeps_its_variables_and_gets_files_and_errors(way, tmp_path):
    (canary := tmp_path / "canary").write_text("on the host")
    thread = {"configurable": {"thread_id": "1"}}
    with ModelServer() as server:
        server.will(
            calling("run_python", code="x = 6"),
            Turn("Noted."),
            calling("run_python", code=f"{CHART}; x * 7"),
            calling("run_python", code=f"print('so far', file=open('x.txt', 'w')); open({str(canary)!r})"),
            calling("run_python", source="x"),
            Turn("It is 42."),
        )
        async with AsyncSandbox() as box:
            tools = [integrations.langchain_tool(box)]
            agent = create_agent(chat_model(server), tools=tools, checkpointer=InMemorySaver())
            for turn in ({"messages": "Remember six."}, {"messages": "Times seven?"}):
                agent.invoke(turn, thread) if way == "sync" else await agent.ainvoke(turn, thread)
    silent, product, failure, misnamed = told = results(agent.get_state(thread).values)
    assert [each.status for each in told] == ["success", "success", "error", "error"]
    assert (silent.content, silent.artifact) == ("(no output)", [])
    assert product.content == "42\nDisplayed: figure-1.png, figure-1.svg"
    assert base64.b64decode(product.artifact[0]["base64"]).startswith(b"\x89PNG")
    assert "FileNotFoundError" in failure.content and "code" in misnamed.content
    assert [(file["name"], base64.b64decode(file["base64"])) for file in failure.artifact] == [
        ("x.txt", b"so far\n")
    ]
    sent = server.requests[-1].body
    assert [m["content"] for m in sent["messages"] if m["role"] == "tool"] == [each.content for each in told]
    assert list(sent["tools"][0]["function"]["parameters"]["properties"]) == ["code"]


def test_limits_and_bad_code_are_errors_for_the_model_and_a_closed_sandbox_is_not():
    with Sandbox(limits=Limits(timeout=1)) as box:
        tool = integrations.langchain_tool(box)
        assert tool.invoke({"code": "x = 6; x"}) == tool.invoke("x") == "6"
        for code, words in {
            "while True: pass": "TimeoutError",
            "'\ud800'": "not valid Unicode",
            "import os; os._exit(1)": "variables are gone",
        }.items():
            message = call(tool, code)
            assert message.status == "error" and words in message.content
    with pytest.raises(SandboxError):
        call(tool, "1")
    with pytest.raises(InputError):
        integrations.langchain_tool("box")


def test_large_files_are_listed_without_their_content():
    with Sandbox() as box:
        code = f"x = 2\nfor name in 'ab': open(name, 'wb').write(bytes(5 << 20))\n{CHART}"
        artifact = json.loads(json.dumps(call(integrations.langchain_tool(box), code).artifact))
    assert sorted((each["kind"], each["base64"] is None) for each in artifact) == [
        *[("figure", False)] * 2,
        ("file", False),
        ("file", True),
    ]
