"""A conversation that is not stored keeps its container, and shares it with no other."""

import json
import os
import subprocess

import httpx
import openai
import pytest
from support import javascript
from support.model_servers import ModelServer, Turn
from support.responding import ask, client_of, logs, obedient
from support.serving import served, serving

from workings.errors import CapacityError, ModelError
from workings.models import ScriptedModel
from workings.store import open_store

START, ADD, LOOK = "run seen = []", "run seen.append({!r}); print(seen)", "run print(globals().get('seen'))"


def script(request):
    return ModelError("Down.") if request.messages[-1].text.endswith("Fail.") else obedient(request)


@pytest.fixture
def server():
    with serving(model=ScriptedModel(script)) as running:
        yield running


@pytest.fixture
def client(server):
    with client_of(server) as made:
        yield made


class Chat:
    """Sends back only the text, as Vercel's AI SDK does."""

    def __init__(self, client, said=(), **options):
        self.client, self.said, self.options = client, list(said), options

    def say(self, text, **options):
        asked = [*self.said, {"role": "user", "content": text}]
        self.last = ask(self.client, asked, store=False, **self.options | options)
        answer = self.last.output_text
        self.said = asked + [{"role": "assistant", "content": answer}] * bool(answer)
        return logs(self.last) if "print" in text else None


def test_conversations_that_begin_alike_stay_apart(client):
    ana, ben = Chat(client), Chat(client)
    for chat in (ana, ben):
        chat.say(START)
    beginning = ana.said
    assert [chat.say(ADD.format("same")) for chat in (ana, ben)] == ["['same']"] * 2
    assert [ana.say(ADD.format("Ana")), ben.say(ADD.format("Ben"))] == ["['same', 'Ana']", "['same', 'Ben']"]
    assert Chat(client, beginning).say(LOOK) == "None"
    assert ana.say(LOOK) == "['same', 'Ana']"


def test_all_that_the_container_was_given_must_come_again(client, server):
    first, second = (client.files.create(file=(name, b"1"), purpose="user_data").id for name in "ab")

    def given(*files):
        return [{"type": "code_interpreter", "container": {"type": "auto", "file_ids": files}}]

    chat = Chat(client, instructions="For Ana.", tools=given(first))
    chat.say(START)
    with client_of(server, server.other_key) as stranger:
        assert Chat(stranger, chat.said, instructions="For Ana.").say(LOOK) == "None"
    for other in ({"instructions": "For Ben."}, {"tools": given(second)}):
        assert Chat(client, chat.said, **chat.options | other).say(LOOK) == "None"
    assert chat.say(LOOK, tools=given(first, second)) == "[]"


def test_a_container_that_was_used_by_its_id_is_not_found_by_text(client):
    (chat := Chat(client)).say(START)
    ask(
        client,
        ADD.format("more"),
        tools=[{"type": "code_interpreter", "container": chat.last.output[0].container_id}],
    )
    assert chat.say(LOOK) == "None"


def test_it_goes_on_after_a_refusal_a_failure_a_repeat_and_a_turn_without_code(client, server, monkeypatch):
    (chat := Chat(client)).say(START)
    with monkeypatch.context() as patch, pytest.raises(openai.APIStatusError):

        async def refuse(*_):
            raise CapacityError("Full.")

        patch.setattr("workings.server.openai.containers.Container.attach", refuse)
        chat.say("Refused.")
    chat.say("Fail.")
    assert chat.last.status == "failed"
    chat.say("Thanks.", tools=[])
    before = chat.said
    assert chat.say(ADD.format(1)) == "[1]"
    assert Chat(client, before).say(ADD.format(1)) == "[1, 1]"


def test_it_goes_on_after_a_function_call(client):
    (chat := Chat(client)).say(START)
    tools = [
        {"type": "code_interpreter", "container": {"type": "auto"}},
        {"type": "function", "name": "weather"},
    ]
    chat.say("The weather?", tools=tools)
    calls = [call.model_dump(include={"type", "call_id", "name", "arguments"}) for call in chat.last.output]
    chat.said += calls + [
        {"type": "function_call_output", "call_id": c["call_id"], "output": "Sun"} for c in calls
    ]
    assert chat.say(LOOK, tools=tools) == "[]"


def test_deleting_the_trace_deletes_the_hashes(client, server):
    (chat := Chat(client)).say(START)
    container, resources = chat.last.output[0].container_id, open_store().resources
    assert resources.has("answer from a container", container)
    url = f"{server.url}/api/traces/{chat.last.workings['trace_id']}"
    httpx.delete(url, headers={"x-api-key": server.key}).raise_for_status()
    assert not resources.has("answer from a container", container)
    assert chat.say(LOOK) == "None"


def test_with_several_processes_and_no_stored_content():
    count = json.dumps({"code": "n = globals().get('n', 0) + 1; print(n)"})
    with ModelServer() as provider:
        variables = {"WORKINGS_STORE_CONTENT": "0"}
        with (
            served("--workers=2", f"--model=m@{provider.url}/v1", **variables) as server,
            client_of(server) as client,
        ):
            chat = Chat(client)
            for turn in range(1, 7):  # by chance alone, one turn in two would reach the right process
                provider.will(Turn(calls=[("python", count)]), Turn("Done."))
                assert chat.say("Count, and print it.") == str(turn)


VERCEL = """
for (const version of [6, 7]) {
  const { generateText, streamText } = await import(`ai${version}`)
  const { openai } = await import(`openai${version}`)
  for (const store of [true, false]) for (const call of [generateText, streamText]) {
    const name = `${version} ${store} ${call.name}`, messages = []
    let result
    for (const content of [`run seen = ['${name}']`, 'Thanks.', 'run print(seen[0])']) {
      messages.push({ role: 'user', content })
      result = await call({
        model: openai.responses('default'),
        tools: { code_interpreter: openai.tools.codeInterpreter() },
        providerOptions: { openai: { store } },
        messages,
      })
      messages.push(...(await result.response).messages)
    }
    console.log(JSON.stringify([name, (await result.toolResults)[0].output.outputs[0].logs.trim()]))
  }
}
"""


def test_vercels_ai_sdk_keeps_its_variables(server, tmp_path):
    six = ["ai6@npm:ai@6.0.347", "openai6@npm:@ai-sdk/openai@3.0.141"]
    seven = ["ai7@npm:ai@7.1.5", "openai7@npm:@ai-sdk/openai@4.0.133"]
    javascript.install(tmp_path, *six, *seven, "zod@4.6.7")
    (program := tmp_path / "turns.mjs").write_text("globalThis.AI_SDK_LOG_WARNINGS = false" + VERCEL)
    variables = os.environ | javascript.variables_for(server)
    ran = subprocess.run(["node", program], env=variables, capture_output=True, text=True, timeout=150)
    printed = dict(map(json.loads, ran.stdout.splitlines()))
    assert len(printed) == 8 and printed == {name: name for name in printed}, ran.stderr
