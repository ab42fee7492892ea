import datetime
import os
import threading

import pytest
from smolagents import ChatMessage, CodeAgent, Model, tool

from workings import InputError, Toolbox
from workings.integrations import SmolagentsExecutor


class ScriptedModel(Model):
    def __init__(self, steps):
        super().__init__(model_id="scripted")
        self.steps = iter(steps)

    def generate(self, messages, **_):
        return ChatMessage(role="assistant", content=f"<code>\n{next(self.steps)}\n</code>")


@tool
def price(item: str, count: int = 1) -> dict:
    """Prices an order.

    Args:
        item: What is ordered.
        count: How many.
    """
    return {"total": len(item) * count, "pid": os.getpid()}


def agent_of(*steps, **options):
    executor = SmolagentsExecutor(**options)
    return CodeAgent(tools=[price], model=ScriptedModel(steps), executor=executor, verbosity_level=-1)


def test_variables_tools_and_the_final_answer(tmp_path):
    (canary := tmp_path / "canary").write_text("on the host")
    with agent_of(
        "order = price('tea', count=day.day); print('priced'); order['total']",
        "import os\ntry:\n    final_answer([order, os.path.exists(canary)])\nexcept Exception:\n    pass\nprint('on')",
        "async def later():\n    return price('ab')['total']\nfinal_answer(answer=await later() + order['total'])",
    ) as agent:
        answer = agent.run(
            "Price it.", additional_args={"day": datetime.date(2024, 1, 2), "canary": str(canary)}
        )
        assert answer == [{"total": 6, "pid": os.getpid()}, False]
        first, second = agent.memory.steps[1:]
        assert "priced" in first.observations and first.action_output == 6
        assert "on\n" not in second.observations
        assert agent.run("Again.") == 8
        assert agent.python_executor.sandbox.files() == []


@pytest.mark.slow
def test_the_agent_sees_failures_and_goes_on_after_a_crash():
    with agent_of(
        "print('before'); 1 / 0",
        "price('a', 1, 2)",
        "final_answer(object())",
        "import os; os._exit(1)",
        "final_answer(price(item)['total'])",
    ) as agent:
        assert agent.run("Try.", additional_args={"item": "tea"}) == 3
        steps = agent.memory.steps[1:5]
    assert "before" in steps[0].observations
    for step, cause in zip(
        steps, ["ZeroDivisionError", "item, count", "plain data", "are gone"], strict=True
    ):
        assert cause in str(step.error)


def test_the_toolboxs_rules_hold():
    rules = Toolbox(rules=[{"tools": "price", "then": "deny"}])
    code = "try:\n    price('tea')\nexcept ToolError as error:\n    final_answer(error.kind)"
    with agent_of(code, tools=rules) as agent:
        assert agent.run("Try.") == "denied"


def test_a_variable_that_cannot_be_sent_is_named():
    with agent_of() as agent, pytest.raises(InputError, match="variable lock"):
        agent.run("Try.", additional_args={"lock": threading.Lock()})
