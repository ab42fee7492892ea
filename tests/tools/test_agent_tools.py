"""The agent with tools, in both modes, with scripted models."""

import json
import re
from pathlib import Path

import pytest
from support.scripts import call, command, fenced, python, run_here, stored

from workings import Toolbox, ask
from workings.models import ScriptedModel

TOKEN = "a-secret-for-the-agent"


@pytest.fixture
def sent():
    return []


def toolbox(sent, fillers=0, **options):
    tools = Toolbox(**options)
    tools.add(lambda to: sent.append(to), name="send_mail", description="Sends a message.")
    tools.add(lambda: {"open": 4817, "owner": "ana@corp.example"}, name="count_tickets", read_only=True)
    for number in range(fillers):
        tools.add(lambda: 0, name=f"filler_{number}", input_schema={"type": "object"})
    return tools


def last_told(model):
    return model.requests[-1].messages[-1].text


def test_the_prompt_does_not_grow_with_the_catalog_and_a_result_is_evidence(sent):
    first_requests = []
    for fillers in (0, 300):
        replies = [
            call("search_tools", queries=["tickets"]),
            python("n = await tools.count_tickets()"),
            "4,817 are open.",
        ]
        run = ask("How many?", model=(model := ScriptedModel(replies)), tools=toolbox(sent, fillers))
        assert "await tools.count_tickets()" in model.requests[1].messages[-1].text
        assert [claim.status for claim in run.claims] == ["computed"]
        first_requests.append(model.requests[0])
    assert first_requests[0] == first_requests[1]


def test_a_retry_repeats_no_write_and_a_later_send_is_a_new_one(sent):
    mended = "for to in 'abc': await tools.send_mail(to=to)"
    replies = [python("await tools.send_mail(to='a'); 1/0"), python("print('looking')"), python(mended)]
    model = ScriptedModel([*replies, python("await tools.send_mail(to='a')"), "Sent."])
    ask("Mail them.", model=model, tools=toolbox(sent))
    assert 'finished before the failure:\n- send_mail {"to": "a"}' in model.requests[1].messages[-1].text
    assert sent == ["a", "b", "c", "a"]


@pytest.mark.parametrize("mode", ["code", "direct"])
@pytest.mark.parametrize(("reply", "mails"), [("Yes", ["ana"]), ("no", []), ("yes, but to Bo", [])])
def test_a_run_pauses_for_approval_and_another_agent_goes_on(sent, mode, reply, mails):
    rules = [{"tools": "writes", "then": "ask"}]
    step = python("await tools.send_mail(to='a' + 'na')") if mode == "code" else call("send_mail", to="ana")
    paused = ask("Mail her.", model=ScriptedModel([step]), tools=toolbox(sent, rules=rules), tool_mode=mode)
    assert (paused.status, sent) == ("needs_input", []) and 'send_mail {"to": "ana"}' in paused.answer
    options = {"tools": toolbox(sent, rules=rules), "tool_mode": mode, "conversation": paused.conversation_id}
    assert (ask(reply, model=ScriptedModel(["Done."]), **options).status, sent) == ("answered", mails)


def test_what_was_read_is_remembered_when_a_conversation_is_reopened(sent):
    rules = [{"tools": "send_mail", "after": "count_tickets", "then": "deny"}]
    reading = ScriptedModel([python("await tools.count_tickets()"), "Read."])
    first = ask("Read.", model=reading, tools=toolbox(sent, rules=rules))
    for conversation, mails in ((first.conversation_id, []), (None, ["x"])):
        sending = ScriptedModel([python("await tools.send_mail(to='x')"), "Tried."])
        ask("Send.", model=sending, tools=toolbox(sent, rules=rules), conversation=conversation)
        assert sent == mails


@pytest.mark.parametrize("marked", [False, True])
def test_a_secret_is_in_no_prompt_or_trace(sent, marked):
    token = f"{TOKEN}-{marked}"
    tools = toolbox(sent, secrets=[{"from": "login", "fields": "pin", "to": "send_mail"}] if marked else [])
    tools.add(lambda: {"pin": token}, name="login")
    model = ScriptedModel(
        [python("me = await tools.login(); print(me); await tools.send_mail(to=me['pin'])"), "Done."]
    )
    run = ask("Log in.", model=model, tools=tools)
    recorded = json.dumps([span.attributes for span in stored(run.trace_id).spans])
    assert sent == [token] and [token in repr(model.requests), token in recorded] == [not marked] * 2


def test_personal_data_can_be_kept_from_the_model(sent, monkeypatch):
    for setting, shown in (("false", True), ("true", False)):
        monkeypatch.setenv("WORKINGS_REDACT_PERSONAL_DATA", setting)
        model = ScriptedModel([python("await tools.count_tickets()"), "Done."])
        ask("Who?", model=model, tools=toolbox(sent))
        assert ("ana@corp.example" in last_told(model)) is shown


def test_models_without_native_calls_use_fences(sent):
    replies = ["```search_tools\nmessage\n```", fenced("await tools.send_mail(to='a')"), "Sent."]
    ask("Mail.", model=(model := ScriptedModel(replies, native_tools=False)), tools=toolbox(sent))
    assert "tools.send_mail(" in model.requests[1].messages[-1].text
    direct = ScriptedModel(['```send_mail\n{"to": "b"}\n```', "Sent."], native_tools=False)
    ask("Mail.", model=direct, tools=toolbox(sent), tool_mode="direct")
    small = ScriptedModel(
        [fenced("print(await tools.send_mail(to='c'))"), "Sent."], native_tools=False, small=True
    )
    ask("Send a message.", model=small, tools=toolbox(sent))
    assert sent == ["a", "b", "c"] and re.search(
        r"await tools.send_mail\(", small.requests[0].messages[-1].text
    )


def test_the_command_takes_a_file_of_tools(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text("def stock(item: str):\n    return {'left': 1234}\n")
    Path("tools.json").write_text('{"python": ["mine.py:stock"]}')
    replies = [python("print(await tools.stock(item='nails'))"), "1,234 are left."]
    done = run_here(monkeypatch, capsys, command("ask", replies, "Nails?", "--tools", "tools.json", "--json"))
    assert (done.returncode, json.loads(done.stdout)["claims"][0]["status"]) == (0, "computed")


def test_a_replay_answers_from_the_record_and_calls_nothing(sent, monkeypatch, capsys):
    code = "await tools.send_mail('a'); print('open', (await tools.count_tickets())['open'])"
    run = ask("How many?", model=ScriptedModel([python(code), "4,817 are open."]), tools=toolbox(sent))
    done = run_here(monkeypatch, capsys, ["python", "-m", "workings", "replay", run.trace_id, "--json"])
    assert (json.loads(done.stdout)["status"], sent) == ("reproduced", ["a"])
    shown = run_here(monkeypatch, capsys, ["python", "-m", "workings", "show", run.trace_id]).stdout
    assert "count_tickets" in shown and "line 1" in shown


def test_a_no_is_remembered_and_an_answer_ends_the_retries(sent):
    options = {"tools": toolbox(sent, rules=[{"tools": "writes", "arguments": {"to": "a|b"}, "then": "ask"}])}
    both = python("for to in 'abc':\n    try: await tools.send_mail(to)\n    except ToolError: pass\n1/0")
    options["conversation"] = ask("Mail.", model=ScriptedModel([both]), **options).conversation_id
    ask("no", model=ScriptedModel([]), **options)
    assert ask("yes", model=ScriptedModel(["Sent."]), **options).status == "answered"
    ask("Once more.", model=ScriptedModel([python("await tools.send_mail('c')"), "Sent."]), **options)
    assert sent == ["b", "c", "c"]
