"""Adapters that give agent frameworks a sandbox. Each is imported on first use, with its framework."""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

from workings.errors import ConfigError

if TYPE_CHECKING:
    from workings.integrations.anthropic_tools import AnthropicTools
    from workings.integrations.deepagents_sandbox import DeepAgentsSandbox
    from workings.integrations.inspect_sandbox import InspectSandbox
    from workings.integrations.langchain_python import langchain_tool
    from workings.integrations.openai_tool import openai_agents_tool
    from workings.integrations.pydantic_workspace import PydanticAIWorkspace
    from workings.integrations.smolagents_executor import SmolagentsExecutor

__all__ = [
    "AnthropicTools",
    "DeepAgentsSandbox",
    "InspectSandbox",
    "PydanticAIWorkspace",
    "SmolagentsExecutor",
    "langchain_tool",
    "openai_agents_tool",
]

# Our module, the framework's, and the extra that installs it.
_HOMES = {
    "AnthropicTools": ("anthropic_tools", "anthropic", "anthropic"),
    "DeepAgentsSandbox": ("deepagents_sandbox", "deepagents", "deepagents"),
    "InspectSandbox": ("inspect_sandbox", "inspect_ai", "inspect"),
    "PydanticAIWorkspace": ("pydantic_workspace", "pydantic_ai", "pydantic-ai"),
    "SmolagentsExecutor": ("smolagents_executor", "smolagents", "smolagents"),
    "langchain_tool": ("langchain_python", "langchain_core", "langchain"),
    "openai_agents_tool": ("openai_tool", "agents", "openai-agents"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, framework, extra = _HOMES[name]
    try:
        if importlib.util.find_spec(framework) is None:
            raise ModuleNotFoundError(f"{framework} is missing")
        return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    except ImportError as error:  # also a version of the framework that is too old
        raise ConfigError(
            f"{name} needs the {extra!r} extra ({error}): pip install -U 'workings[{extra}]'"
        ) from error
