import pytest

from workings import AsyncSandbox, integrations


@pytest.mark.slow
async def test_the_runner_runs_code_in_the_sandbox(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    from agents import Agent, RunConfig, Runner
    from agents.testing import ScriptedModel, assistant_message, function_call

    (canary := tmp_path / "canary").write_text("on the host")
    cells = ["x = 6", "open('x.txt', 'w').close(); x * 7", f"open({str(canary)!r})"]
    calls = [[function_call("run_python", {"code": code}, call_id=str(n))] for n, code in enumerate(cells)]
    model = ScriptedModel([*calls, [assistant_message("It is 42.")]])
    async with AsyncSandbox() as box:
        agent = Agent(name="analyst", model=model, tools=[integrations.openai_agents_tool(box)])
        result = await Runner.run(agent, "Six times seven?", run_config=RunConfig(tracing_disabled=True))
    silent, product, look = [item.output for item in result.new_items if item.type == "tool_call_output_item"]
    assert (silent, product) == ("(no output)", "42\nFiles written: x.txt")
    assert "FileNotFoundError" in look
    assert result.final_output == "It is 42."
