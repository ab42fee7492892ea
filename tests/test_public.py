"""What is public stays public."""

import subprocess
import sys

import workings

EXPORTS = """
    Agent Artifact AsyncSandbox Audit Budget Call CapacityError Cell CellError Claim ConfigError Finding
    Grader InputError IsolationError LimitError Limits Model ModelError NotFoundError NothingRecorded
    RecordedRun Run RunUsage Sandbox SandboxError SandboxInfo Service StoreError WorkingsError ask audit
    register_secret Attempt Evaluation Task Trial evaluate Tool ToolCall Toolbox
"""


def test_the_export_list_is_pinned_and_each_name_is_there():
    assert sorted(workings.__all__) == sorted(EXPORTS.split())
    assert all(getattr(workings, name).__name__ == name for name in workings.__all__)


def test_the_command_starts_without_its_heavy_parts():
    heavy = {"sqlalchemy", "pandas", "numpy", "pydantic", "pydantic_ai", "opentelemetry", "asyncio"}
    code = f"import sys, workings.cli.main; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
