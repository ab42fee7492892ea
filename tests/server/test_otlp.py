"""OTLP over HTTP, from OpenTelemetry's own exporter and as JSON."""

import dataclasses
import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from support.serving import eventually, serving

from workings.grading.reviews import cases_of, decide
from workings.server.api import held_spans
from workings.settings import load_settings
from workings.store import open_store
from workings.trace import keys
from workings.trace.recorder import Recorder

SECRET = "sk-" + "a1B2" * 8
AGENT = {
    "openinference.span.kind": "AGENT",
    "input.value": "What is the total?",
    "output.value": "The total is 1234, and the mean is 98.76.",
}
STEP = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "python",
    "gen_ai.tool.call.arguments": json.dumps({"code": "print(sum(sales))"}),
    "gen_ai.tool.call.result": "1234",
}
CALL = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 70}


@pytest.fixture
def server():
    with serving(json_mb=1) as running:
        yield running


def call(server, method, path, key=None, headers=None, **options):
    headers = {"authorization": f"Bearer {key or server.key}"} | (headers or {})
    return httpx.request(method, server.url + path, headers=headers, verify=False, **options)


def span(number, attributes, parent=1, trace="ab" * 16):
    return {
        "traceId": trace,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent != number else "",
        "name": "work",
        "startTimeUnixNano": str(17 * 10**17 + number * 1000),
        "endTimeUnixNano": str(17 * 10**17 + 10**6),
        "attributes": [{"key": k, "value": {"stringValue": str(v)}} for k, v in attributes.items()],
    }


def send(server, *spans, key=None):
    answer = call(
        server, "POST", "/v1/traces", key, json={"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}
    )
    assert answer.status_code == 200, answer.text
    return answer.json()


def only_trace(server):
    (listed,) = call(server, "GET", "/api/traces").json()["data"]
    return call(server, "GET", f"/api/traces/{listed['id']}").json()


def flagged(trace):
    return [claim["text"] for claim in trace["claims"] if claim["flagged"]]


def on_disk(server):
    files = (server.state.config.settings.home / "store").rglob("*")
    return b"".join(file.read_bytes() for file in files if file.is_file())


def test_the_real_exporters_spans_arrive_one_by_one_and_are_audited(server, monkeypatch):
    monkeypatch.delenv("OTEL_SDK_DISABLED", raising=False)
    headers = {"authorization": f"Bearer {server.key}"}
    exporter = OTLPSpanExporter(f"{server.url}/v1/traces", headers=headers, compression=Compression.Gzip)
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("test")
    with tracer.start_as_current_span("agent", attributes=AGENT):
        tracer.start_span("chat", attributes=CALL).end()
        tracer.start_span("execute_tool python", attributes=STEP).end()
    provider.shutdown()
    trace = only_trace(server)
    assert [step["code"] for step in trace["steps"]] == ["print(sum(sales))"]
    assert (len(trace["claims"]), flagged(trace), trace["usage"]["input_tokens"]) == (2, ["98.76"], 70)


def test_a_late_child_after_a_restart_completes_the_trace_and_a_repeat_changes_nothing():
    with serving() as server:
        send(server, span(1, AGENT))
        early = only_trace(server)
        assert flagged(early) == ["1234", "98.76"]
    with serving() as server:
        assert send(server, span(2, STEP)) == {}
        whole = only_trace(server)
        assert (whole["id"], flagged(whole)) == (early["id"], ["98.76"])
        send(server, span(2, STEP), span(1, AGENT))
        assert only_trace(server) == whole


@pytest.mark.parametrize("decided", ["1234", "98.76"])
def test_a_late_span_keeps_reviews_and_makes_grades_stale(server, decided):
    send(server, span(1, AGENT))
    store, trace_id = open_store(), only_trace(server)["id"]
    grades = f"/api/traces/{trace_id}/grades"
    call(server, "POST", grades)
    (case,) = (case for case in cases_of(store, trace_id) if f"“{decided}”" in case.flag.message)
    decide(store, case, "dismissed", "Ann", "I checked it.")
    send(server, span(2, STEP))

    assert [review["note"] for review in store.grades.reviews(trace_id)] == ["I checked it."]
    assert [grade["stale"] for grade in call(server, "GET", grades).json()["data"]] == [True]
    assert store.grades.ungraded(10) == [trace_id]
    for regraded in (False, True):
        waiting = [case for case in cases_of(store, trace_id) if case.flag.decision == "open"]
        assert [case.flag.message[:7] for case in waiting] == ["“98.76”"] * (decided == "1234"), regraded
        assert store.grades.flags.count("open", 10).total() == len(waiting)
        call(server, "POST", grades)
    assert [grade["stale"] for grade in call(server, "GET", grades).json()["data"]] == [False]


def test_a_run_without_its_root_is_stored_redacted_and_deleted_whole(server):
    send(server, span(2, STEP | {"gen_ai.tool.call.result": f"canary-text {SECRET}"}))
    assert only_trace(server)["steps"][0]["output"] == "canary-text [REDACTED:api-key]"
    assert b"canary-text" in on_disk(server)
    assert SECRET.encode() not in on_disk(server)
    send(server, span(1, AGENT))
    assert {claim["status"] for claim in only_trace(server)["claims"]} == {"unverifiable"}
    assert call(server, "DELETE", "/api/traces/last").json()["erased"]
    assert b"canary-text" not in on_disk(server)


def test_with_content_off_no_text_waits_on_disk():
    with serving(settings=dataclasses.replace(load_settings(), store_content=False)) as server:
        send(server, span(2, STEP))
        send(server, span(1, AGENT))
        assert [claim["flagged"] for claim in only_trace(server)["claims"]] == [False, True]
        assert b"sum(sales)" not in on_disk(server)


def test_spans_of_no_agent_wait_and_the_oldest_make_room(server, monkeypatch):
    monkeypatch.setattr(held_spans, "MOST_WAITING", 2)
    send(server, *(span(1, {"input.value": f"Question {n}"}, trace=f"{n:032x}") for n in (1, 2, 3)))
    assert call(server, "GET", "/api/traces").json()["data"] == []
    assert len(server.state.store_of("local").resources.list("otlp_spans")) == 2
    send(server, span(2, STEP, trace=f"{3:032x}"))
    assert only_trace(server)["question"] == "Question 3"


def test_naming_a_trace_does_not_change_it(server):
    store = server.state.store_of("local")
    with Recorder(store).start("mine", "agent") as root:
        pass
    path = f"/api/traces/{root.trace_id}"
    before = call(server, "GET", path).json()
    assert before["spans"][0]["name"] == "mine"
    assert send(server, span(1, AGENT, trace=root.trace_id)) == {}
    answer = send(server, span(1, AGENT | {keys.TRACE_ID: root.trace_id}))
    assert answer["partialSuccess"]["rejectedSpans"] == "1"
    assert call(server, "GET", path).json() == before


def test_a_run_that_says_it_is_running_can_be_deleted(server):
    send(server, span(1, {keys.TRACE_ID: "elsewhere", keys.RUN_STATUS: "running"}))
    assert call(server, "DELETE", "/api/traces/last").status_code == 200


def test_a_second_key_adds_nothing_to_the_firsts_trace(server):
    send(server, span(1, AGENT))
    send(server, span(2, STEP), key=server.other_key)
    assert only_trace(server)["steps"] == []
    (theirs,) = call(server, "GET", "/api/traces", server.other_key).json()["data"]
    assert (theirs["steps"], theirs["question"]) == (1, "")


def test_bad_spans_are_counted_and_the_rest_are_kept(server):
    circle = (span(5, STEP, 6, "cd" * 16), span(6, STEP, 5, "cd" * 16))
    answer = send(server, span(1, AGENT), span(2, STEP) | {"spanId": "?"}, *circle)["partialSuccess"]
    assert answer["rejectedSpans"] == "3"
    assert "no valid trace id" in answer["errorMessage"]
    assert only_trace(server)["question"] == AGENT["input.value"]


def test_bad_bodies_are_refused_in_the_requests_own_encoding(server):
    for body, status, words in (
        (gzip.compress(b" " * (2 << 20)), 413, "Unpacked"),
        (gzip.compress(b"[" * 5000), 413, "nested"),
        (gzip.compress(b"{}")[:-6], 400, "gzip"),
        (gzip.compress(b"[]"), 400, "object"),
    ):
        headers = {"content-type": "application/json", "content-encoding": "gzip"}
        answer = call(server, "POST", "/v1/traces", headers=headers, content=body)
        assert (answer.status_code, words in answer.json()["message"]) == (status, True)
    headers = {"content-type": "application/x-protobuf"}
    answer = call(server, "POST", "/v1/traces", headers=headers, content=b"\n\xff")
    assert (answer.status_code, "protobuf" in Status.FromString(answer.content).message) == (400, True)
    assert call(server, "POST", "/v1/traces", headers={"content-type": "text/plain"}).status_code == 415


def test_a_large_trace_takes_single_spans_later_and_loses_none_to_a_restart(monkeypatch):
    monkeypatch.setattr(held_spans, "_SPANS_A_SECOND_OF_DELAY", 20)
    with serving() as server:
        send(server, *(span(number, CALL) for number in range(2, 42)))
        for number in (42, 43, 43):
            send(server, span(number, STEP))
        assert only_trace(server)["steps"] == []
    with serving() as server:
        assert len(eventually(lambda: only_trace(server)["steps"])) == 2
        send(server, span(44, STEP))
        send(server, span(1, AGENT))
        assert (len(only_trace(server)["steps"]), flagged(only_trace(server))) == (3, ["98.76"])


def test_two_servers_that_take_one_trace_at_once_lose_no_span():
    with serving() as one, serving() as other, ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda n: send((one, other)[n % 2], span(n, STEP)), range(2, 26)))
        assert len(only_trace(one)["steps"]) == 24
