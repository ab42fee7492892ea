"""A self-hosted code interpreter for AI agents that shows its workings.

All that is exported here is public and kept for good.
"""

import importlib
from typing import TYPE_CHECKING

__all__ = [
    "Agent",
    "Artifact",
    "AsyncSandbox",
    "Attempt",
    "Audit",
    "Budget",
    "Call",
    "CapacityError",
    "Cell",
    "CellError",
    "Claim",
    "ConfigError",
    "Evaluation",
    "Finding",
    "Grader",
    "InputError",
    "IsolationError",
    "LimitError",
    "Limits",
    "Model",
    "ModelError",
    "NotFoundError",
    "NothingRecorded",
    "RecordedRun",
    "Run",
    "RunUsage",
    "Sandbox",
    "SandboxError",
    "SandboxInfo",
    "Service",
    "StoreError",
    "Task",
    "Tool",
    "ToolCall",
    "Toolbox",
    "Trial",
    "WorkingsError",
    "ask",
    "audit",
    "evaluate",
    "register_secret",
]

if TYPE_CHECKING:
    from workings.agent import Agent, Budget, Run, RunUsage, ask
    from workings.errors import (
        CapacityError,
        ConfigError,
        InputError,
        IsolationError,
        LimitError,
        ModelError,
        NotFoundError,
        SandboxError,
        StoreError,
        WorkingsError,
    )
    from workings.evals.checks import Attempt
    from workings.evals.records import Trial
    from workings.evals.running import evaluate
    from workings.evals.summary import Evaluation
    from workings.evals.task import Task
    from workings.grading.audit import Claim
    from workings.grading.auditing import Audit, audit
    from workings.grading.rubrics import Call, Finding, Grader, NothingRecorded, RecordedRun
    from workings.models import Model
    from workings.sandbox import (
        Artifact,
        AsyncSandbox,
        Cell,
        CellError,
        Limits,
        Sandbox,
        SandboxInfo,
        Service,
    )
    from workings.tools.records import ToolCall
    from workings.tools.tool import Tool
    from workings.tools.toolbox import Toolbox
    from workings.trace.redaction import register_secret
else:
    # Lightest first: a name is imported on first use, so that the command starts quickly.
    _HOMES = (
        "errors",
        "sandbox",
        "trace.redaction",
        "tools.toolbox",
        "models",
        "grading.audit",
        "grading.auditing",
        "grading.rubrics",
        "agent",
        "evals.checks",
        "evals.records",
        "evals.running",
    )

    def __getattr__(name: str) -> object:
        if name in __all__:
            for home in _HOMES:
                if found := getattr(importlib.import_module(f"workings.{home}"), name, None):
                    globals()[name] = found
                    return found
        raise AttributeError(f"module 'workings' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
