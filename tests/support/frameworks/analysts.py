"""Agents as their frameworks' own guides write them. Nothing here knows of workings.

    python analysts.py FRAMEWORK QUESTION...

The model, the OTLP endpoint and E2B's address come from the usual variables. Each question is a turn of one session.
"""

import csv
import functools
import os
import sqlite3
import sys
from pathlib import Path

from opentelemetry import metrics, trace
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

SALES = Path(__file__).parents[3] / "examples" / "sales.csv"
SESSION, USER = os.environ.get("SESSION", "s-1"), "ana"


@functools.cache
def sandbox():
    from e2b_code_interpreter import Sandbox

    box = Sandbox.create()
    box.files.write("sales.csv", SALES.read_bytes())
    return box


def python(code: str) -> str:
    """Run Python in a sandbox that holds sales.csv."""
    ran = sandbox().run_code(code)
    return ran.error.traceback if ran.error else "".join(ran.logs.stdout) + (ran.text or "")


def query_sales(query: str) -> str:
    """Run SQL on the table sales."""
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE sales (region TEXT, revenue REAL)")
    database.executemany(
        "INSERT INTO sales VALUES (:region, :revenue)", csv.DictReader(SALES.read_text().splitlines())
    )
    try:
        return str(database.execute(query).fetchall())
    except sqlite3.Error as error:
        return f"Error: (sqlite3.{type(error).__name__}) {error}"


def langgraph_agent(make):
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver

    agent = make(ChatOpenAI(model="gpt-4o-mini"), [python, query_sales], checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": SESSION}, "metadata": {"user_id": USER}, "tags": ["beta"]}
    return lambda question: agent.invoke({"messages": [("user", question)]}, config)["messages"][-1].content


def langgraph():
    from langchain.agents import create_agent

    return langgraph_agent(create_agent)


def deepagents():
    from deepagents import create_deep_agent

    return langgraph_agent(create_deep_agent)


def langchain():
    """A chain with no agent: the model writes a query, and then words its result."""
    from langchain_core.output_parsers import StrOutputParser
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="gpt-4o-mini")
    chain = model | StrOutputParser() | tool(query_sales) | model | StrOutputParser()
    config = {"metadata": {"session_id": SESSION, "user_id": USER}, "tags": ["beta"]}
    return lambda question: chain.invoke(question, config)


def pydantic_ai():
    from pydantic_ai import Agent

    Agent.instrument_all()
    agent = Agent("openai-chat:gpt-4o-mini", tools=[python, query_sales])
    return lambda question: (
        agent.run_sync(question, conversation_id=SESSION, metadata={"user_id": USER}).output
    )


def openai_agents():
    from agents import Agent, Runner, function_tool, set_default_openai_api
    from openinference.instrumentation import using_attributes
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    OpenAIAgentsInstrumentor().instrument()  # in the place of the SDK's own export to OpenAI
    set_default_openai_api("chat_completions")
    agent = Agent("analyst", model="gpt-4o-mini", tools=[function_tool(python), function_tool(query_sales)])
    about = using_attributes(session_id=SESSION, user_id=USER, tags=["beta"])
    return about(lambda question: Runner.run_sync(agent, question).final_output)


def instrument(name):
    if name == "openinference":
        from openinference.instrumentation.langchain import LangChainInstrumentor

        LangChainInstrumentor().instrument()
    elif name == "openllmetry":
        from opentelemetry.instrumentation.langchain import LangchainInstrumentor

        metrics.set_meter_provider(MeterProvider([PeriodicExportingMetricReader(OTLPMetricExporter())]))
        LangchainInstrumentor().instrument()


if __name__ == "__main__":
    framework, _, instrumentation = sys.argv[1].partition("+")
    trace.set_tracer_provider(provider := TracerProvider())
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    instrument(instrumentation)
    ask = globals()[framework]()
    for question in sys.argv[2:]:
        print(ask(question))
