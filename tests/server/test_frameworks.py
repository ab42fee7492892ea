"""Real frameworks' agents, with their own instrumentation, sending to a real server. The model is scripted."""

import pytest
from support.frameworks import run_agent, variables_for
from support.frameworks.model import ScriptedAnalyst
from support.serving import serving

from workings.store import open_store
from workings.trace.runs import load_run

TOTALS = (
    "import pandas as pd\ntotals = pd.read_csv('sales.csv').groupby('region').revenue.sum()\nprint(totals)"
)
CHART = "totals.plot.bar().figure.savefig('chart.png')"
QUERY = "SELECT region, round(sum(revenue), 2) AS revenue FROM sales GROUP BY region"
LANGCHAIN = ("openinference", "openllmetry")


@pytest.fixture
def run(tmp_path):
    """Gives each turn as it was stored."""

    def run(framework, *turns):
        with serving() as server, ScriptedAnalyst() as model:
            model.will(*(reply for _, *replies in turns for reply in replies))
            complaints = run_agent(
                framework, variables_for(server, model), *(t[0] for t in turns), folder=tmp_path
            )
            assert "Failed to export" not in complaints
        store = open_store()
        return [
            load_run(store, each.id) for each in store.traces.list(order="oldest") if each.kind == "agent"
        ]

    return run


def statuses(run):
    return {claim.text: claim.status for claim in run.claims if claim.kind != "statement"}


@pytest.mark.parametrize(
    "framework",
    [
        *(f"{name}+{by}" for name in ("langgraph", "deepagents") for by in LANGCHAIN),
        *("pydantic_ai", "openai_agents", "vercel"),
    ],
)
def test_a_run_is_read_rightly_and_joined_to_its_sandbox(run, framework):
    answer = "West sold $9,811.30, and North sold $7,019.55. The margin is 41.7%. I saved chart.png."
    steps = [("python", {"code": code}) for code in ("1 / 0", TOTALS, CHART)]
    first, second = run(framework, ("Which region?", *steps, answer), ("And South?", "South sold $6,330.45."))

    assert (first.question, first.answer, first.status) == ("Which region?", answer, "answered")
    assert [(step.language, step.ok) for step in first.steps] == [
        ("python", ok) for ok in (False, True, True)
    ]
    assert first.steps[0].error.name == "ZeroDivisionError"
    expected = {
        "$9,811.30": "computed",
        "$7,019.55": "misplaced",
        "41.7%": "unsupported",
        "chart.png": "computed",
    }
    assert statuses(first) == expected
    assert (first.claims[0].basis, first.claims[0].chain[0]) == ("recorded", "sales.csv, 24 rows")
    assert first.artifacts["chart.png"].read().startswith(b"\x89PNG")
    assert [(file.name, file.read()[:8]) for file in first.inputs] == [("sales.csv", b"order_id")]

    assert (first.conversation_id, first.revision) == ("s-1", "1.4")
    assert {"user=ana", "environment=prod", "service=analyst"} <= set(first.tags)
    assert ("beta" in first.tags) == (framework == "openai_agents" or framework.endswith("openllmetry"))
    assert (first.usage.input_tokens, first.cost) == (4000, pytest.approx(4 * 0.00021))
    assert (second.question, second.steps, statuses(second)) == ("And South?", (), {"$6,330.45": "computed"})


@pytest.mark.parametrize("instrumentation", LANGCHAIN)
def test_sql_is_a_step(run, instrumentation):
    queries = [
        ("query_sales", {"query": q}) for q in ("SELECT x FROM sales", QUERY, "SELECT 'Central', 12345.67")
    ]
    answer = "West sold $9,811.30, North sold $7,019.55, and Central sold $12,345.67."
    (made,) = run(f"langgraph+{instrumentation}", ("Which region?", *queries, answer))
    assert [(step.language, step.ok) for step in made.steps] == [("sql", ok) for ok in (False, True, True)]
    assert made.steps[0].error.name == "OperationalError"
    assert statuses(made) == {"$9,811.30": "computed", "$7,019.55": "misplaced", "$12,345.67": "hardcoded"}
    assert "sales" in made.claims[0].chain[0]


@pytest.mark.parametrize("instrumentation", LANGCHAIN)
def test_a_chain_with_no_agent(run, instrumentation):
    (made,) = run(f"langchain+{instrumentation}", ("Which region?", QUERY, "West sold $9,811.30, or 41.7%."))
    assert (made.question, made.earlier_questions, [s.code for s in made.steps]) == (
        "Which region?",
        (),
        [QUERY],
    )
    assert statuses(made) == {"$9,811.30": "computed", "41.7%": "unsupported"}
