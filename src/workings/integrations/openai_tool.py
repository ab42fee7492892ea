"""A sandbox as a function tool of OpenAI Agents."""

from agents import FunctionTool, function_tool

from workings.integrations.common import awaitable, report
from workings.sandbox.core import AsyncSandbox
from workings.sandbox.sync import Sandbox


def openai_agents_tool(box: Sandbox | AsyncSandbox) -> FunctionTool:
    """The tool `run_python`. The sandbox stays yours to close."""
    sandbox = awaitable(box)

    async def run_python(code: str) -> str:
        """Runs Python in a sandbox, and returns what it printed and the value of its last expression.

        Variables and files last between calls. A line that starts with `!` is a shell command.

        Args:
            code: The Python to run, as one notebook cell.
        """
        return report(await sandbox.run(code))

    return function_tool(run_python, docstring_style="google")
