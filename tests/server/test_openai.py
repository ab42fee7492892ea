"""OpenAI's own SDK, checking every reply strictly, against a scripted model."""

import base64
import itertools
import json
from pathlib import Path

import openai
import pytest
from support.responding import LOGS, ask, cited_content, client_of, logs, obedient
from support.serving import eventually, serving

from workings.models import ScriptedModel
from workings.store.responses import VARIABLES

WEATHER = {"type": "function", "name": "weather", "parameters": {"type": "object"}}
CSV = ("sales.csv", b"region,units\nNorth,40\nSouth,2\n")
COUNT = "run open('runs', 'a').write('x'); print(open('runs').read())"


@pytest.fixture
def model():
    return ScriptedModel(obedient)


@pytest.fixture
def server(model):
    with serving(model=model, sandboxes=2) as running:
        yield running


@pytest.fixture
def client(server):
    with client_of(server) as made:
        yield made


def test_upload_stream_follow_up_and_download_the_chart(client, model):
    file = client.files.create(file=CSV, purpose="user_data")
    tools = [{"type": "code_interpreter", "container": {"type": "auto", "file_ids": [file.id]}}]
    code = "df = load_table('sales.csv'); print(df.units.sum())"
    with client.responses.stream(model="x", input=f"run {code}", tools=tools, include=LOGS) as stream:
        events, first = list(stream), stream.get_final_response()
    call, written = "code_interpreter_call", "code_interpreter_call_code"
    assert [name for name, _ in itertools.groupby(e.type.removeprefix("response.") for e in events)] == [
        *("created", "in_progress", "output_item.added", f"{call}.in_progress", f"{written}.delta"),
        *(f"{written}.done", f"{call}.interpreting", f"{call}.completed", "output_item.done"),
        *("output_item.added", "content_part.added", "output_text.delta", "output_text.done"),
        *("content_part.done", "output_item.done", "completed"),
    ]
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert "".join(event.delta for event in events if event.type.endswith("code.delta")) == code
    assert logs(first) == "42"
    assert client.responses.retrieve(first.id).output[0].outputs is None
    assert logs(client.responses.retrieve(first.id, include=LOGS)) == "42"

    chart = ask(client, "run df.plot.bar();", tools=tools, previous_response_id=first.id)
    assert cited_content(client, chart).startswith(b"\x89PNG")
    assert chart.output[0].outputs[-1].url.startswith("data:image/png;base64,")
    ask(client, "Thanks.", previous_response_id=first.id)
    heard = str(model.requests[-1].messages)
    assert "df.units.sum" in heard
    assert "plot.bar" not in heard


def test_the_audit_comes_with_the_response():
    step = {"tool_calls": [{"name": "python", "arguments": {"code": "print(617 * 2)"}}]}
    with serving(model=ScriptedModel([step, "It is 1234."])) as server, client_of(server) as client:
        audit = ask(client, "What is it?").workings
    assert len(audit["trace_id"]) == 32
    assert [(claim["text"], claim["step"]) for claim in audit["claims"]] == [("1234", 1)]


@pytest.mark.parametrize("stored", [True, False])
def test_function_calls_pause_and_go_on(client, model, stored):
    first = ask(client, "The weather?", tools=[WEATHER], store=stored)
    assert [json.loads(call.arguments)["city"] for call in first.output] == ["Oslo", "Rome"]
    results = [{"type": "function_call_output", "call_id": c.call_id, "output": "rain"} for c in first.output]
    history = [] if stored else [{"role": "user", "content": "The weather?"}, *first.output]
    options = {"tools": [WEATHER]} | ({"previous_response_id": first.id} if stored else {})
    with pytest.raises(openai.BadRequestError, match="No output was given"):
        ask(client, history + results[:1], **options)
    second = ask(client, history + results, **options)
    assert second.output_text == "Done."
    assert [message.text for message in model.requests[-1].messages[-2:]] == ["rain", "rain"]
    assert len(list(client.responses.input_items.list(second.id, limit=1))) == len(history + results)
    if not stored:
        with pytest.raises(openai.NotFoundError):
            client.responses.retrieve(first.id)


def test_a_model_without_native_tools_calls_functions_and_runs_no_code():
    script = ['```weather\n{"city": "Oslo"}\n```', "```py\nprint()\n```"]
    model = ScriptedModel(script, native_tools=False, small=True)
    with serving(model=model) as server, client_of(server) as client:
        assert ask(client, "Rain?", tools=[WEATHER]).output[0].arguments == '{"city": "Oslo"}'
        assert ask(client, "Write code.", tools=[]).output_text == script[1]


def test_tools_and_limits_bind_the_model(client):
    for options in ({"tools": []}, {"tool_choice": "none"}):
        assert [item.type for item in ask(client, "run print(1)", **options).output] == ["message"]
    forced = ask(client, "Hello.", tools=[WEATHER], tool_choice={"type": "function", "name": "weather"})
    assert forced.output[0].name == "weather"
    stopped = ask(client, "run print(1)", max_tool_calls=0)
    assert (stopped.status, stopped.output[0].status) == ("incomplete", "incomplete")
    assert ask(client, "run print(1)", max_output_tokens=2).incomplete_details.reason == "max_output_tokens"


@pytest.mark.slow
def test_cancel_and_delete(client):
    stream = ask(client, "run import time; time.sleep(50)", background=True, stream=True)
    response_id = next(stream).response.id
    next(event for event in stream if event.type.endswith("interpreting"))
    assert client.responses.retrieve(response_id).status == "in_progress"
    assert client.responses.cancel(response_id).status == "cancelled"
    assert list(stream)[-1].response.status == "cancelled"
    client.responses.delete(response_id)
    with pytest.raises(openai.NotFoundError):
        client.responses.retrieve(response_id)


@pytest.mark.slow
def test_the_sdks_own_retry_does_not_run_code_again(server, client):
    tools = [{"type": "code_interpreter", "container": client.containers.create(name="c").id}]
    with client_of(server, timeout=0.4, max_retries=8) as hasty:
        raw = hasty.responses.with_raw_response.create(
            model="x", input=f"{COUNT}; import time; time.sleep(0.6)", tools=tools, include=LOGS
        )
    assert raw.retries_taken > 0
    assert logs(raw.parse()) == "x"
    assert logs(ask(client, COUNT, tools=tools)) == "xx"


@pytest.mark.slow
def test_a_restart_keeps_files_responses_and_idempotency_keys(model):
    once = {"extra_headers": {"Idempotency-Key": "a"}}
    with serving(model=model, drain_seconds=0) as server, client_of(server) as client:
        first = ask(client, COUNT, **once)
        assert ask(client, COUNT, **once).id == first.id
        unfinished = ask(client, "run import time; time.sleep(50)", background=True)
    with serving(model=model) as server, client_of(server) as client:
        assert client.responses.retrieve(unfinished.id).status == "failed"
        assert ask(client, COUNT, **once).id == first.id
        with pytest.raises(openai.BadRequestError, match="another request"):
            ask(client, "Hello.", **once)
        second = ask(client, COUNT, previous_response_id=first.id)
        assert (cited_content(client, first), cited_content(client, second)) == (b"x", b"xx")


@pytest.mark.slow
def test_idle_containers_give_way_and_keep_their_files(client, server):
    data = {"type": "input_file", "filename": "a.txt", "file_data": base64.b64encode(b"kept").decode()}
    first = ask(client, [{"role": "user", "content": [data]}])
    assert [ask(client, "Hello.").status for _ in range(2)] == ["completed"] * 2
    assert logs(ask(client, "run print(open('a.txt').read())", previous_response_id=first.id)) == "kept"
    assert len(server.state.pool) == 2


def test_paging_and_container_files(client):
    ids = [client.files.create(file=(f"{n}.txt", b"hi"), purpose="assistants").id for n in range(3)]
    assert client.files.list(limit=2).has_more
    assert [file.id for file in client.files.list(limit=2, order="asc")] == ids
    assert [model.id for model in client.models.list()] == ["default"]
    box, files = client.containers.create(name="c", file_ids=ids[:1]).id, client.containers.files
    gone = files.create(box, file_id=ids[1])
    files.create(box, file=CSV)
    files.delete(gone.id, container_id=box)
    assert [file.path for file in files.list(box, limit=1)] == ["/mnt/data/sales.csv", "/mnt/data/0.txt"]
    tools = [{"type": "code_interpreter", "container": box}]
    assert logs(ask(client, "run import os; print(os.path.exists('1.txt'))", tools=tools)) == "False"
    client.containers.delete(box)
    assert not client.containers.list().data


def test_what_cannot_be_honoured_is_refused(client, model):
    def auto(**options):
        return {"tools": [{"type": "code_interpreter", "container": {"type": "auto", **options}}]}

    policy = {"type": "allowlist", "allowed_domains": ["example.invalid"]}
    secrets = [{"domain": "example.invalid", "name": "TOKEN", "value": "hunter2"}]
    by_url = {"type": "input_file", "file_url": "http://example.invalid/a"}
    for cause, options in {
        "web_search": {"tools": [{"type": "web_search"}]},
        "allow-list": auto(network_policy=policy),
        "domain_secrets": auto(network_policy=policy | {"domain_secrets": secrets}),
        "never fetched": {"input": [{"role": "user", "content": [by_url]}]},
        "must end with": {"input": " "},
        "tool_choice": {"tool_choice": {"type": "function", "name": "missing"}},
        "text.format": {"text": {"format": {"type": "grammar"}}},
    }.items():
        with pytest.raises(openai.BadRequestError, match=cause) as refusal:
            ask(client, "Hello.", **options)
        assert "hunter2" not in refusal.value.response.text
    assert not model.requests
    assert not client.containers.list().data


def test_a_second_key_reaches_nothing_of_the_first(server, client):
    once = {"extra_headers": {"Idempotency-Key": "a"}}
    file, response = client.files.create(file=CSV, purpose="user_data"), ask(client, COUNT, **once)
    box = response.output[0].container_id
    with client_of(server, server.other_key) as other:
        assert not other.files.list().data + other.containers.list().data
        for reach in (
            lambda c: c.files.content(file.id),
            lambda c: c.containers.create(name="c", file_ids=[file.id]),
            lambda c: c.containers.files.list(box),
            lambda c: cited_content(c, response),
            lambda c: c.responses.retrieve(response.id),
            lambda c: c.responses.cancel(response.id),
            lambda c: ask(c, "Hello.", previous_response_id=response.id),
            lambda c: ask(c, "Hello.", tools=[{"type": "code_interpreter", "container": box}]),
            lambda c: c.containers.delete(box),
            lambda c: c.responses.delete(response.id),
        ):
            with pytest.raises(openai.NotFoundError):
                reach(other)
            reach(client)
        assert ask(other, COUNT, **once).id != response.id


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.exhaustive
def test_a_real_local_model_answers_and_draws_a_chart():
    with serving(model="local") as server, client_of(server, timeout=1200) as client:
        file = client.files.create(file=Path(__file__).parents[2] / "examples/sales.csv", purpose="user_data")
        tools = [{"type": "code_interpreter", "container": {"type": "auto", "file_ids": [file.id]}}]
        question = "Which region had the highest revenue, and how much?"
        events = list(ask(client, question, tools=tools, stream=True))
        first = events[-1].response
        assert first.status == "completed", first
        assert any(claim["step"] for claim in first.workings["claims"]), first.output_text
        chart = ask(client, "Plot revenue by region as a bar chart.", previous_response_id=first.id)
        assert chart.status == "completed", chart
        assert cited_content(client, chart).startswith(b"\x89PNG")


def test_a_resent_history_leaves_the_codes_edits_and_options_may_be_null(client):
    upload = client.files.create(file=("d.txt", b"old"), purpose="user_data")
    container = {"type": "auto", "file_ids": [upload.id], "memory_limit": "4g"}
    tools = [{"type": "code_interpreter", "container": container}]
    first = ask(client, "run open('d.txt', 'w').write('new')", tools=tools, tool_choice=None)
    history = [*first.output, {"role": "user", "content": "run print(open('d.txt').read())"}]
    assert logs(ask(client, history, tools=tools)) == "new"


def test_files_can_be_deleted_while_they_are_listed(client):
    for number in range(22):
        client.files.create(file=(f"{number}.txt", b"x"), purpose="user_data")
    assert len([client.files.delete(file.id) for file in client.files.list()]) == 22


def test_variables_outlast_an_eviction_and_a_restart_but_not_a_deletion():
    with serving(model=ScriptedModel(obedient), sandboxes=1) as server, client_of(server) as client:
        first = ask(client, "run x = 'canary-' + 'value'")
        ask(client, "run 1")
        second = ask(client, "run print(y := x[:6])", previous_response_id=first.id)
        assert logs(second) == "canary"
    with serving(model=ScriptedModel(obedient), sandboxes=1) as server, client_of(server) as client:
        third = ask(client, "run print(len(y))", previous_response_id=second.id)
        assert logs(third) == "6"
        ask(client, "run 2")
        eventually(
            lambda: server.state.store_of("local").resources.has(VARIABLES, third.output[0].container_id)
        )
        client.responses.delete(first.id)
        assert "NameError" in logs(ask(client, "run print(x)", previous_response_id=third.id))
