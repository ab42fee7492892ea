"""A sandbox as a tool of LangChain and LangGraph."""

import asyncio
import base64
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import ArgsSchema, BaseTool
from pydantic import BaseModel, Field

from workings.errors import InputError
from workings.integrations.common import awaitable, report
from workings.isolation.limits import MB
from workings.records import Artifact
from workings.sandbox.background import run_sync
from workings.sandbox.core import AsyncSandbox
from workings.sandbox.sync import Sandbox
from workings.text import well_formed

_CONTENT_BYTES = 8 * MB
"""For all of a call's artifacts. A checkpointer stores them with the conversation."""


def langchain_tool(box: Sandbox | AsyncSandbox) -> BaseTool:
    """The tool `run_python`, for `invoke` and `ainvoke` alike. The sandbox stays yours to close."""
    return _RunPython(box=awaitable(box))


class _Arguments(BaseModel):
    code: str = Field(description="The Python to run, as one notebook cell.")


class _RunPython(BaseTool):
    name: str = "run_python"
    description: str = (
        "Runs Python in a sandbox, and returns what it printed and the value of its last expression. "
        "Variables and files last between calls. A line that starts with `!` is a shell command."
    )
    args_schema: ArgsSchema | None = _Arguments
    box: AsyncSandbox = Field(exclude=True, repr=False)

    def _to_args_and_kwargs(
        self, tool_input: str | dict[str, Any], tool_call_id: str | None
    ) -> tuple[tuple[str, ...], dict[str, Any]]:
        # Only a message of our own can be an error and have an artifact too, and it needs the call's id.
        # `InjectedToolCallId` would give that, but refuses a plain `invoke({"code": ...})`.
        values, named = super()._to_args_and_kwargs(tool_input, tool_call_id)
        return values, named | {"call_id": tool_call_id}

    def _run(self, code: str, call_id: str | None = None) -> ToolMessage | str:
        return run_sync(self._arun(code, call_id))

    async def _arun(self, code: str, call_id: str | None = None) -> ToolMessage | str:
        artifacts: Sequence[Artifact] = ()
        try:
            cell = await self.box.run(code)
        except InputError as error:  # the model's mistake, unlike a sandbox that is closed or cannot start
            text, ok = str(error), False
        else:
            text, ok, artifacts = well_formed(report(cell, with_displayed=True)), cell.ok, cell.artifacts
        if call_id is None:
            return text
        return ToolMessage(
            text,
            artifact=await asyncio.to_thread(_as_data, artifacts) if artifacts else [],
            tool_call_id=call_id,
            name=self.name,
            status="success" if ok else "error",
        )


def _as_data(artifacts: Sequence[Artifact]) -> list[dict[str, Any]]:
    """Plain JSON, which any checkpointer can store."""
    room, contents = _CONTENT_BYTES, {}
    # What was displayed gets room first: a file can still be read from the sandbox.
    for artifact in sorted(artifacts, key=lambda each: (each.kind == "file", each.size)):
        if artifact.size <= room:
            room -= artifact.size
            contents[artifact.name] = base64.b64encode(artifact.read()).decode()
    return [artifact.to_json() | {"base64": contents.get(artifact.name)} for artifact in artifacts]
