"""Queries, errors and answers in other agents' records."""

import asyncio
import json

import pytest
from formats.samples import only_trace

from workings.grading.engine import new_grade
from workings.grading.rubric import load_rubric
from workings.store import open_store
from workings.trace.formats import to_atif
from workings.trace.importing import Importer
from workings.trace.runs import run_of
from workings.trace.storage import load_trace

QUERY = "SELECT region, sum(revenue) AS revenue FROM sales GROUP BY 1"


def chat(tool, arguments, result, answer="Done."):
    call = {"id": "1", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return [
        {"role": "user", "content": "Revenue by region?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": result},
        {"role": "assistant", "content": answer},
    ]


def read(record):
    return run_of(only_trace(record))


@pytest.mark.parametrize(
    ("tool", "arguments", "is_sql"),
    [
        ("sql_db_query", {"query": QUERY}, True),
        ("lookup", {"sql": "SHOW TABLES"}, True),
        ("run_query", {"query": "-- totals\nWITH t AS (SELECT 1) SELECT * FROM t"}, True),
        ("query_warehouse", {"query": "select name from users where id = 1"}, True),
        ("sql_db_query_checker", {"query": QUERY}, False),
        ("sql_db_schema", {"query": "sales"}, False),
        ("query_docs", {"query": "select the best laptop from our list of deals"}, False),
        ("web_search", {"query": QUERY}, False),
    ],
)
def test_what_counts_as_a_query(tool, arguments, is_sql):
    assert [step.language for step in read(chat(tool, arguments, "[]")).steps] == ["sql"] * is_sql


@pytest.mark.parametrize(
    "rows",
    [
        "[('West', 9811.3), ('North', 8225.95)]",
        "[('West', Decimal('9811.30')), ('North', Decimal('8225.95'))]",
        '[{"region": "West", "revenue": 9811.30}, {"region": "North", "revenue": 8225.95}]',
        '{"columns": ["region", "revenue"], "rows": [["West", 9811.3], ["North", 8225.95]]}',
        "| region | revenue |\n|---|---|\n| West | 9811.3 |\n| North | 8225.95 |",
    ],
)
def test_a_querys_rows_keep_their_labels(rows):
    run = read(chat("run_sql", {"query": QUERY}, rows, "West made $9,811.30. North made $9,811.30."))
    assert [claim.status for claim in run.claims] == ["computed", "misplaced"]
    assert run.claims[0].chain == ("the table sales of the database", "region is West", "sum of revenue")


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("SELECT 'West' AS region, 12345.67 AS revenue", "hardcoded"),
        ("WITH t(region, revenue) AS (VALUES ('West', 12345.67)) SELECT region, revenue FROM t", "hardcoded"),
        ("SELECT region, ROUND(12345.67, 2) AS revenue FROM sales LIMIT 1", "hardcoded"),
        ("SELECT region, max(revenue) AS revenue FROM sales WHERE revenue <= 12345.67", "computed"),
    ],
)
def test_a_figure_that_a_query_only_repeats(query, status):
    run = read(chat("run_sql", {"query": query}, "[('West', 12345.67)]", "West made $12,345.67."))
    assert [claim.status for claim in run.claims] == [status]


@pytest.mark.parametrize(
    ("tool", "result", "name"),
    [
        ("run_sql", "Error: (psycopg.errors.UndefinedColumnError) no x", "UndefinedColumnError"),
        ("run_sql", 'Catalog Error: Table with name "x" does not exist', None),
        (
            "python",
            "Traceback (most recent call last):\n  ...\npandas.errors.ParserError: bad",
            "ParserError",
        ),
    ],
)
def test_a_failure_is_named_and_its_output_stays_as_it_was(tool, result, name):
    (step,) = read(chat(tool, {"query": QUERY}, result)).steps
    assert (step.ok, step.error and step.error.name, step.output) == (False, name, result)


@pytest.mark.parametrize(
    "output", ["null", "None", "{'messages': [AIMessage(content='41.7%')]}", '{"messages": [{"ty']
)
def test_an_answer_that_cannot_be_found_is_no_pass(output):
    attributes = {"openinference.span.kind": "AGENT", "input.value": "Margin?", "output.value": output}
    pairs = [{"key": name, "value": {"stringValue": value}} for name, value in attributes.items()]
    span = {"traceId": "ab" * 16, "spanId": "cd" * 8, "name": "agent", "attributes": pairs}
    run = read({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
    assert (run.status, asyncio.run(new_grade(run, load_rubric())).verdict) == ("no_answer", "fail")


def test_an_atif_download_keeps_errors_and_tags_and_is_known_when_it_comes_back():
    store, elsewhere = open_store(), open_store(owner="other")
    failing = chat("run_sql", {"query": QUERY}, "Error: (sqlite3.OperationalError) no such table: sales")
    first = Importer(store, ["prod"]).add(only_trace(failing)).trace_id
    download = only_trace(to_atif(load_trace(store, first)))
    assert (Importer(store).add(download).trace_id, len(store.traces.list())) == (first, 1)
    again = run_of(load_trace(elsewhere, Importer(elsewhere).add(download).trace_id))
    assert (again.tags, again.steps[0].language, again.steps[0].error.name) == (
        ("prod",),
        "sql",
        "OperationalError",
    )
