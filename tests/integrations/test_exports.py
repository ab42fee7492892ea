import subprocess
import sys

import pytest

from workings import ConfigError, integrations

EXPORTS = {
    "AnthropicTools": ("anthropic", "anthropic"),
    "DeepAgentsSandbox": ("deepagents", "deepagents"),
    "InspectSandbox": ("inspect_ai", "inspect"),
    "PydanticAIWorkspace": ("pydantic_ai", "pydantic-ai"),
    "SmolagentsExecutor": ("smolagents", "smolagents"),
    "langchain_tool": ("langchain_core", "langchain"),
    "openai_agents_tool": ("agents", "openai-agents"),
}


def test_the_export_list_is_pinned():
    assert sorted(integrations.__all__) == sorted(EXPORTS)
    assert not hasattr(integrations, "Other")


@pytest.mark.parametrize("name", EXPORTS)
def test_a_missing_framework_names_its_extra(name, monkeypatch):
    framework, extra = EXPORTS[name]
    monkeypatch.setitem(sys.modules, framework, None)
    with pytest.raises(ConfigError, match=rf"workings\[{extra}\]"):
        getattr(integrations, name)


def test_the_package_imports_no_framework():
    frameworks = {framework for framework, _ in EXPORTS.values()}
    code = f"import sys, workings.integrations; print(sorted({frameworks} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
