"""Inspect's own self-check, and a real evaluation. Inspect is slow to import, so only the tests import it."""

import asyncio
import tomllib
from pathlib import Path

import pytest

from workings import ConfigError, integrations

pytestmark = pytest.mark.slow

ONE_USER = "a sandbox has one unprivileged user, and cannot add another or become root"
LIMITS = {
    "test_exec_as_user": ONE_USER,
    "test_read_file_as_user": ONE_USER,
    "test_write_file_as_user": ONE_USER,
}


@pytest.mark.exhaustive
async def test_inspects_self_check(subtests):
    from inspect_ai.util._sandbox import self_check

    async def check(name):
        made = await integrations.InspectSandbox.sample_init("check", None, {})
        try:
            await getattr(self_check, name)(made["default"])
        finally:
            await integrations.InspectSandbox.sample_cleanup("check", None, made, False)

    assert len(self_check.__all__) > 40 and LIMITS.keys() <= set(self_check.__all__)
    # The checks of timeouts mostly sleep, so they do that alongside the others.
    sleepers = {name: asyncio.create_task(check(name)) for name in self_check.__all__ if "timeout" in name}
    for name in sorted(self_check.__all__, key=sleepers.__contains__):
        with subtests.test(name):
            if name in LIMITS:
                pytest.skip(LIMITS[name])
            await (sleepers.get(name) or check(name))


def test_an_evaluation_with_the_mock_model(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from inspect_ai.scorer import includes
    from inspect_ai.solver import generate, use_tools
    from inspect_ai.tool import bash, python

    assert integrations.InspectSandbox  # registers it, as the entry point does
    (canary := tmp_path / "canary").write_text("on the host")
    (limits := tmp_path / "limits.yaml").write_text("timeout: 30")
    outputs = [
        ModelOutput.for_tool_call(
            "mockllm/model", "python", {"code": "print(int(open('n.txt').read()) * 7)"}
        ),
        ModelOutput.for_tool_call("mockllm/model", "bash", {"command": f"cat {canary}"}),
        ModelOutput.from_content("mockllm/model", "42"),
    ]
    for output in outputs:
        output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
    task = inspect_ai.Task(
        dataset=[Sample(input="Seven times n?", target="42", files={"n.txt": "6"})],
        solver=[use_tools(python(), bash()), generate()],
        scorer=includes(),
        sandbox=("workings", str(limits)),
    )
    model = get_model("mockllm/model", custom_outputs=outputs)
    [log] = inspect_ai.eval(task, model=model, log_dir=str(tmp_path / "logs"), display="none")
    assert log.status == "success", log.error
    product, look = [message.text for message in log.samples[0].messages if message.role == "tool"]
    assert product.strip() == "42" and "No such file" in look


@pytest.mark.parametrize("text", ["timeot: 3", "- 3", "timeout: [", "timeout: -1"])
async def test_wrong_limits_are_refused(tmp_path, text):
    (path := tmp_path / "limits.yaml").write_text(text)
    with pytest.raises(ConfigError, match="limit"):
        await integrations.InspectSandbox.sample_init("check", str(path), {})


def test_the_entry_point_names_the_module_that_registers_it():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert project["entry-points"]["inspect_ai"] == {"workings": integrations.InspectSandbox.__module__}
