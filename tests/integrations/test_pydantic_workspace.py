"""pydantic-ai's own conformance suite, and a real agent."""

import pytest
from pydantic_ai import Agent, RunContext
from pydantic_ai.models.test import TestModel as ScriptedModel
from pydantic_ai.workspaces import (
    WorkspaceOutputLimitError,
    WorkspaceRef,
    WorkspaceUnavailableError,
    conformance,
)

from workings import Limits, Sandbox
from workings.integrations import PydanticAIWorkspace


@pytest.mark.slow
class TestConformance(conformance.WorkspaceBackendSuite):
    @pytest.fixture
    def anyio_backend(self):
        return "asyncio"

    @pytest.fixture
    def boxes(self):
        made = {}
        yield made
        for box in made.values():
            box.close()

    @pytest.fixture
    def fresh_backend(self, boxes):
        def make():
            box = Sandbox()
            boxes[box.id] = box
            return PydanticAIWorkspace(box)

        return make

    @pytest.fixture
    def backend(self, fresh_backend):
        return fresh_backend()

    @pytest.fixture
    def attach_backend(self):
        return PydanticAIWorkspace

    @pytest.fixture
    def destroy_environment(self, boxes):
        return lambda backend: boxes[backend.ref.id].aio.close()


async def test_an_agents_tool_works_in_the_sandbox(tmp_path):
    (canary := tmp_path / "canary").write_text("on the host")
    agent = Agent(ScriptedModel())

    @agent.tool
    async def look(context: RunContext) -> str:
        await context.workspace.write_text("seen.txt", str(await context.workspace.exists(str(canary))))
        return "done"

    with Sandbox() as box:
        await agent.run("Look.", workspace=PydanticAIWorkspace(box))
        assert box.read("seen.txt") == b"False"


async def test_output_past_the_limit_is_an_error():
    with Sandbox(limits=Limits(output_bytes=1000)) as box, pytest.raises(WorkspaceOutputLimitError):
        await PydanticAIWorkspace(box).run(["seq", "10000"])


async def test_an_unknown_reference_is_unavailable():
    with pytest.raises(WorkspaceUnavailableError, match="nothing"):
        await PydanticAIWorkspace(WorkspaceRef(provider="workings", id="nothing")).working_dir()
