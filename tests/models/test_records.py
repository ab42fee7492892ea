"""The records, the reading of what models write, and the scripted model."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workings.errors import ConfigError, InputError, ModelError
from workings.models import (
    Image,
    Message,
    Model,
    Request,
    ScriptedModel,
    ToolCall,
    ToolSpec,
    dump_message,
    load_message,
    resolve_model,
)
from workings.models.text import StopFilter, cut_at_stop, make_tool_call

ASK = Request([Message("user", "Hello?")])
words = st.text(max_size=8)
calls = st.builds(ToolCall, words, words, st.dictionaries(words, words | st.integers()), st.none() | words)
messages = st.builds(
    Message,
    role=st.sampled_from(["system", "user", "assistant", "tool"]),
    text=words,
    images=st.lists(st.builds(Image, st.binary()), max_size=2).map(tuple),
    tool_calls=st.lists(calls, max_size=2).map(tuple),
    tool_call_id=st.none() | words,
    is_error=st.booleans(),
    provider_state=st.none() | words,
)


@given(messages)
def test_a_message_survives_json(message):
    assert load_message(json.loads(json.dumps(dump_message(message)))) == message


def test_an_undecodable_file_name_does_not_stop_a_message_being_stored():
    stored = json.dumps(dump_message(Message("tool", "wrote caf\udce9.csv")))
    assert load_message(json.loads(stored)).text.startswith("wrote caf")


def test_a_damaged_message_is_refused():
    with pytest.raises(InputError, match="role"):
        load_message({"role": "narrator"})


@pytest.mark.parametrize(
    ("written", "arguments", "invalid"),
    [
        ('{"code": "a\nb"}', {"code": "a\nb"}, None),
        ("", {}, None),
        ('{"code": ', {}, '{"code": '),
        ("[1]", {}, "[1]"),
    ],
)
def test_tool_arguments(written, arguments, invalid):
    assert make_tool_call("1", "python", written) == ToolCall("1", "python", arguments, invalid)


@given(st.lists(st.text("ab", max_size=4)), st.text("ab", max_size=4))
def test_streamed_text_stops_where_the_whole_text_would(pieces, stop):
    stops = StopFilter([stop])
    assert "".join(map(stops.feed, pieces)) + stops.flush() == cut_at_stop("".join(pieces), [stop])


async def test_a_script_plays_in_order_and_records_each_request():
    model = ScriptedModel([ToolCall("1", "python", {"code": "1"}), "Done. STOP more", ModelError("Down.")])
    talk, deltas = [Message("user", "Go.")], []
    talk.append((await model.complete(Request(talk), deltas.append)).as_message())
    assert json.loads("".join(delta.text for delta in deltas)) == {"code": "1"}
    assert (await model.complete(Request(talk, stop=[" STOP"]))).text == "Done."
    assert [len(request.messages) for request in model.requests] == [1, 2]
    for message in ("Down", "used all 3"):
        with pytest.raises(ModelError, match=message):
            await model.complete(ASK)


async def test_a_script_may_be_a_function():
    async def shout(request):
        return request.messages[-1].text.upper()

    assert (await ScriptedModel(shout).complete(ASK)).text == "HELLO?"
    assert (await ScriptedModel(lambda request: "Hi.").complete(ASK)).text == "Hi."


async def test_a_scripted_model_never_passes_for_a_real_one():
    model = ScriptedModel(["Hi."], name="gpt-5", native_tools=False)
    assert isinstance(model, Model) and model.info.scripted and model.info.name == "scripted:gpt-5"
    with pytest.raises(ModelError, match="no native tools"):
        await model.complete(Request(ASK.messages, [ToolSpec("python", "", {})]))


async def test_a_script_file(tmp_path):
    replies = [{"text": "Looking.", "tool_calls": [{"name": "python", "arguments": {"code": "1"}}]}]
    (tmp_path / "s.json").write_text(json.dumps({"replies": replies, "sees_images": True}))
    model = resolve_model(f"scripted:{tmp_path}/s.json")
    reply = await model.complete(ASK)
    assert (reply.text, reply.tool_calls[0].arguments) == (
        "Looking.",
        {"code": "1"},
    ) and model.info.sees_images


@pytest.mark.parametrize(
    "content", [None, "not json", "{}", "[1]", '[{"tool_calls": [{}]}]', '{"replies": [], "small": "yes"}']
)
def test_a_bad_script_file_is_named(content, tmp_path):
    if content:
        (tmp_path / "s.json").write_text(content)
    with pytest.raises(ConfigError, match=r"Cannot use the script .*s\.json"):
        resolve_model(f"scripted:{tmp_path}/s.json")
