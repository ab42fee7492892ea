import base64
import copy
import gzip
import json

import pytest
from formats import samples
from formats.samples import TRANSCRIPT, only_trace
from google.protobuf.json_format import ParseDict
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from workings.errors import InputError, LimitError
from workings.trace.formats import BadRecord, documents, read_file, read_object, to_atif, to_otlp
from workings.trace.runs import run_of

RUNS = [TRANSCRIPT | {"id": name, "question": "Café\u2028sales?"} for name in "ab"]
LINES = [json.dumps(run, ensure_ascii=False) for run in RUNS]
CLEAN = "\n".join(LINES)


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "runs").write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_file(tmp_path / "runs"))

    return read


def outline(items):
    return [item.line if isinstance(item, BadRecord) else item.run_id for item in items]


SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "crlf and blank lines": "\r\n" + "\r\n\r\n".join(LINES) + "\r\n",
    "two files joined": "".join(f"\ufeff{line}\n" for line in LINES),
    "array": json.dumps(RUNS),
    "pretty array": json.dumps(RUNS, indent=2),
    "pretty one by one": "\n".join(json.dumps(run, indent=2, sort_keys=True) for run in RUNS),
    "array with a run a line": "[" + ",\n".join(LINES) + "]",
    "no line breaks": "".join(LINES),
    "in a fence": f"```json\n{json.dumps(RUNS, indent=2)}\n```\n",
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_same_traces(read, form):
    assert read(SAVED[form]) == read_object(RUNS)


def test_windows_text_is_read(read):
    (run,) = read(json.dumps(TRANSCRIPT | {"answer": "€5"}, ensure_ascii=False).encode("cp1252"))
    assert run_of(run).answer == "€5"


@pytest.mark.parametrize("name", ["openai stream", "anthropic stream", "gemini stream"])
@pytest.mark.parametrize("line", ["{}\n", ": alive\nevent: x\ndata: {}\r\n\r\n"])
def test_a_stream_is_json_lines_or_server_sent_events(read, name, line):
    (run,) = read("".join(line.format(json.dumps(event)) for event in samples.ALL[name]) + "data: [DONE]\n")
    assert run == only_trace(samples.ALL[name])


@pytest.mark.parametrize("framed", [False, True])
def test_otlp_as_protobuf(read, framed):
    spans = samples.gen_ai_spans()
    for span in spans:
        span |= {
            key: base64.b64encode(bytes.fromhex(span[key])).decode() for key in span if key.endswith("Id")
        }
    data = ParseDict(samples.otlp(spans), ExportTraceServiceRequest()).SerializeToString()
    data = len(data).to_bytes(4) + data if framed else data
    assert read(data) == [only_trace(samples.ALL["gen_ai"])]
    assert "cut short" in read(data[:-9])[0].reason


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (LINES[0][:30], "not valid JSON"),
        ('{"id": "x",', "not valid JSON"),
        ('{"steps": [', "not valid JSON"),
        ("hello", "not valid JSON"),
        ("7", "must be an object"),
        ('{"name": 1}', "its keys: name"),
        ('{"steps": "none", "answer": ""}', "`steps` must be a list"),
        ('{"steps": [{"code": "", "ok": "yes"}], "answer": ""}', "`ok` of step 1"),
        ('{"error": {"message": "Overloaded"}}', "Overloaded"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_line_is_reported_by_number_and_the_rest_is_read(read, line, reason):
    middle = read("\n".join([LINES[0], line, LINES[1]]))
    assert outline(middle) == ["a", 2, "b"]
    assert reason in middle[1].reason
    assert outline(read("\n".join([line, *LINES]))) == [1, "a", "b"]


def test_a_broken_array_is_reported_where_it_breaks(read):
    lines = json.dumps(RUNS, indent=1).split("\n")
    lines[3] = "  oops"
    assert outline(read("\n".join(lines))) == [4, "b"]


def test_a_file_that_is_empty_missing_or_of_another_kind_is_reported(read, tmp_path):
    assert "no runs" in read(" \n")[0].reason
    assert "cannot be read" in next(read_file(tmp_path / "missing")).reason
    assert len(read("region,sales\n" * 10_000)) == 1


def test_a_record_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(documents, "MAX_RECORD", 100)
    for content in (CLEAN, json.dumps(RUNS, indent=1)):
        assert "past the limit" in read(content)[0].reason


def test_an_object_that_holds_itself_is_refused():
    circle = []
    circle.append(circle)
    with pytest.raises(LimitError):
        read_object(circle)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


RECORDS = [*samples.ALL.values(), *(write(only_trace(samples.openai())) for write in (to_atif, to_otlp))]


@settings(max_examples=400)
@given(
    st.sampled_from(RECORDS),
    st.integers(0, 999),
    st.sampled_from([None, -1, 1e400, "", "x", [], [1], [{}], {}, True]),
)
def test_a_field_of_the_wrong_type_is_read_or_refused_but_never_a_crash(record, place, wrong):
    record = copy.deepcopy(record)
    found = list(places(record))
    holder, key = found[place % len(found)]
    holder[key] = wrong
    try:
        runs = read_object(record)
    except InputError:
        return
    for run in runs:
        assert to_atif(run)["steps"][-1]["message"] == run_of(run).answer


def test_deep_arguments_are_refused(read):
    deep = json.loads("[" * 200 + "]" * 200)
    assert "more than 100 deep" in read(json.dumps(samples.openai_chat("look_up", deep)))[0].reason
