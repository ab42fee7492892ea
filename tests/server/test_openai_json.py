"""Structured output, as OpenAI's own SDK asks for it and parses it."""

import contextlib
import json

import openai
import pytest
from pydantic import BaseModel
from support.model_servers import CACHED_TOKENS, INPUT_TOKENS, LoopbackServer, ModelServer, QuietHandler, Turn
from support.responding import AUTO, ask, client_of
from support.serving import serving

from workings.agent import Budget
from workings.models import ScriptedModel
from workings.server.openai import text_format
from workings.server.openai.schema_check import faults_in_answer, faults_in_schema


class Total(BaseModel):
    total: int
    note: str | None


def step(code):
    return {"tool_calls": [{"name": "python", "arguments": {"code": code}}]}


def with_schema(schema):
    return {"text": {"format": {"type": "json_schema", "name": "a", "schema": schema}}}


STEP = step("print(617 * 2)")
GOOD = '{"total": 1234, "note": null}'
ASKED = {"model": "x", "input": "Compute the total.", "tools": AUTO, "text_format": Total}
ANY_OBJECT = {"text": {"format": {"type": "json_object"}}}


@contextlib.contextmanager
def playing(*script, budget=None, **options):
    model = ScriptedModel(script, **options)
    with serving(model=model, budget=budget or Budget()) as server, client_of(server) as client:
        yield client, model


@pytest.mark.parametrize("kind", ["native", "fenced", "small"])
def test_the_sdk_parses_the_answer_of_each_kind_of_model(kind):
    first = STEP if kind == "native" else "```python\nprint(617 * 2)\n```"
    script = (first, "It is 1234.", '{"total": "many", "note": null}', f"```json\n{GOOD}\n```")
    with playing(*script, native_tools=kind == "native", small=kind == "small") as (client, model):
        response = client.responses.parse(**ASKED)
    assert (response.status, response.output_text) == ("completed", GOOD)
    assert response.output_parsed == Total(total=1234, note=None)
    assert (response.output[0].type, response.text.format.name) == ("code_interpreter_call", "Total")
    assert '"required": ["total", "note"]' in "".join(each.text for each in model.requests[1].messages)
    assert "It is not JSON" in model.requests[2].messages[-1].text
    assert "At $.total: 'many' is not of type 'integer'" in model.requests[3].messages[-1].text
    held = ["total" in (request.grammar or "") for request in model.requests]
    assert held == [False, *[kind == "small"] * 3]


def test_a_stream_has_only_the_answer_that_fits():
    with playing(STEP, '{"total": 1234}', GOOD) as (client, _), client.responses.stream(**ASKED) as stream:
        events, response = list(stream), stream.get_final_response()
    assert [event.delta for event in events if event.type == "response.output_text.delta"] == [GOOD]
    assert response.output_parsed.total == 1234


def test_json_object_takes_any_object_and_nothing_else():
    with playing("[1]", '{"a": NaN}', '{"a": "\\ud800"}', '{"a": "caf\\u00e9"}', "Hello.") as (client, model):
        response = ask(client, "Name a drink.", tools=[], **ANY_OBJECT)
        assert (response.status, response.output_text) == ("completed", '{"a": "café"}')
        assert ask(client, "Greet me.", tools=[], previous_response_id=response.id).output_text == "Hello."
    assert "JSON" not in model.requests[-1].messages[0].text


def test_without_fitting_json_a_response_is_incomplete_and_says_why():
    question = {"tool_calls": [{"name": "ask_user", "arguments": {"question": "Which year?"}}]}
    with playing("No.", "Never.", question, STEP, GOOD, "{}", budget=Budget(retries=1)) as (client, model):
        spent = client.responses.parse(**ASKED)
        assert (spent.status, spent.output_parsed, spent.output_text) == ("incomplete", None, "")
        assert "budget for retries" in spent.output[-1].content[0].refusal
        with client.responses.stream(**ASKED) as stream:
            events = list(stream)
        asking = events[-1].response
        assert (asking.status, asking.output[-1].content[0].refusal) == ("incomplete", "Which year?")
        assert [event.refusal for event in events if event.type == "response.refusal.done"] == ["Which year?"]
        assert client.responses.parse(**ASKED, previous_response_id=asking.id).output_parsed.total == 1234
        ask(client, [asking.output[-1].to_dict(), {"role": "user", "content": "Any."}], **ANY_OBJECT)
    assert "Which year?" in [message.text for message in model.requests[-1].messages]


def test_a_function_is_called_before_the_json():
    tools = [{"type": "function", "name": "total", "parameters": {"type": "object"}}]
    with playing({"tool_calls": [{"name": "total", "arguments": {}}]}, GOOD) as (client, _):
        first = client.responses.parse(**ASKED | {"tools": tools})
        result = [{"type": "function_call_output", "call_id": first.output[0].call_id, "output": "1234"}]
        last = client.responses.parse(
            **ASKED | {"tools": tools, "input": result}, previous_response_id=first.id
        )
    assert (first.status, last.output_parsed.total) == ("completed", 1234)


def test_figures_are_audited_and_files_cited_in_place():
    code = "print(617 * 2)\nfor name in 'ab': open(f'{name}.txt', 'w').write('hello')"
    answer = json.dumps({"note": "Voilà 😀\nsandbox:/mnt/data/a.txt\nBye", "total": 1234, "mean": 987.65})
    with playing(step(code), answer, answer) as (client, model):
        response = ask(client, "What is the total?", **ANY_OBJECT)
        text, (linked, other) = response.output_text, response.output[-1].content[0].annotations
        read = client.containers.files.content.retrieve(other.file_id, container_id=other.container_id).read()
    assert json.loads(text) == json.loads(answer)
    assert (text[linked.start_index : linked.end_index], other.filename) == (
        "sandbox:/mnt/data/a.txt",
        "b.txt",
    )
    assert read == b"hello"
    claims = response.workings["claims"]
    assert all(text[claim["start"] : claim["end"]] == claim["text"] for claim in claims)
    numbers = {claim["text"]: claim["status"] for claim in claims if claim["kind"] == "number"}
    assert numbers == {"1234": "computed", "987.65": "unsupported"}
    assert "987.65" in model.requests[-1].messages[-1].text


def test_a_flagged_answer_stands_if_its_correction_is_never_json():
    made_up = '{"total": 4321, "note": null}'
    with playing(STEP, made_up, "Sorry.", "Sorry.", budget=Budget(retries=1)) as (client, _):
        response = client.responses.parse(**ASKED)
    assert (response.output_parsed.total, response.workings["claims"][0]["flagged"]) == (4321, True)


def test_a_bad_schema_is_refused_and_no_reference_is_fetched():
    fetched = []

    class Handler(QuietHandler):
        def do_GET(self):
            fetched.append(self.path)
            self.start(200, {})
            self.wfile.write(b"{}")

    with LoopbackServer(Handler) as elsewhere, playing() as (client, model):
        for cause, schema in {
            r"At \$.properties.a.type": {"properties": {"a": {"type": "text"}}},
            "never fetched": {"properties": {"a": {"$ref": f"{elsewhere.url}/a.json"}}},
            "leads back to itself": {"$ref": "#"},
            "100,000 characters": {"description": "x" * 100_000},
            "text.format.*schema": None,
        }.items():
            with pytest.raises(openai.BadRequestError, match=cause):
                ask(client, "Hello.", **with_schema(schema))
        assert not (fetched or model.requests or client.containers.list().data)


def test_a_schema_that_takes_for_ever_is_stopped(monkeypatch):
    monkeypatch.setattr(text_format, "_CPU_SECONDS", 0.3)
    doubling = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)} | {"40": {}}
    with playing(json.dumps({"a" * 60 + "!": 1})) as (client, _):
        with pytest.raises(openai.BadRequestError, match="could not be checked"):
            ask(client, "Hello.", **with_schema({"$ref": "#/$defs/0", "$defs": doubling}))
        response = ask(client, "Hello.", **with_schema({"patternProperties": {"^(a+)+$": {}}}))
    assert (response.status, response.output) == ("failed", [])
    assert "could not be checked" in response.error.message


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "array"}, 'must be "object"'),
        ({"properties": {"a": {"pattern": "("}}}, "not a 'regex'"),
        ({"properties": {"a": {"$ref": "#/$defs/gone"}}}, "to nothing"),
        ({"title": "a", "properties": {"a": {"$ref": "#/title"}}}, "to nothing"),
        ({"$schema": []}, "not of type 'string'"),
    ],
)
def test_faults_in_a_schema(schema, cause):
    assert cause in faults_in_schema(schema)[0]


@pytest.mark.parametrize(
    ("field", "good", "bad"),
    [
        ({"format": "date-time"}, "2024-05-01T10:00:00Z", "yesterday"),
        ({"format": "date"}, "2024-05-01", "2024-13-01"),
        ({"pattern": r"^\p{L}+$"}, "Zoë", "R2"),
        ({"$ref": "#"}, {"a": {}}, {"a": 1}),
    ],
)
def test_faults_in_an_answer(field, good, bad):
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": {"a": field},
    }
    assert faults_in_schema(schema) == faults_in_answer(schema, {"a": good}) == []
    assert faults_in_answer(schema, {"a": bad})[0].startswith("At $.a")


@pytest.mark.filterwarnings("ignore:.*deprecated by its provider")  # that depends on today's date
@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("openai:gpt-5", 100),
        ("openai-responses:gpt-5", 100),
        ("anthropic:claude-sonnet-5", 100),
        ("gemini:gemini-3-flash-preview", 0),
    ],
)
def test_a_providers_json_and_its_cached_tokens_reach_the_client(name, written, monkeypatch):
    with ModelServer() as provider:
        provider.stand_in_for_providers(monkeypatch)
        provider.will(Turn(calls=[("python", '{"code": "print(617 * 2)"}')], cache_writes=100), Turn(GOOD))
        with serving(model=name) as server, client_of(server) as client:
            response = client.responses.parse(**ASKED)
            assert client.responses.retrieve(response.id).usage == response.usage
    assert (response.output_parsed.total, response.usage.input_tokens) == (1234, 2 * INPUT_TOKENS)
    details = response.usage.input_tokens_details
    assert (details.cached_tokens, details.cache_write_tokens) == (2 * CACHED_TOKENS, written)
