"""What arrives through OpenAI's API is not lost, and what is deleted does not stay. The model is scripted."""

import base64
import dataclasses
import json
import subprocess

import httpx
import openai
import pytest
from sqlalchemy import delete, select, update
from support.responding import ask, cited_content, client_of, logs, obedient
from support.serving import serving
from support.stores import database, eventually

from workings.models import ScriptedModel
from workings.server.openai import containers
from workings.settings import load_settings
from workings.store import open_store
from workings.store.schema import resources, traces

pytestmark = pytest.mark.sqlite_only

LIST = "run import pathlib; print({p.name: p.read_text() for p in sorted(pathlib.Path().glob('*.txt'))})"
MAKE = "run open('out.txt', 'w').write('Made' + 'Word');"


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


def with_files(text, *contents, name="export.txt"):
    files = [
        {"type": "input_file", "filename": name, "file_data": base64.b64encode(each).decode()}
        for each in contents
    ]
    return [{"role": "user", "content": [*files, {"type": "input_text", "text": text}]}]


def auto_with(*file_ids):
    return [{"type": "code_interpreter", "container": {"type": "auto", "file_ids": list(file_ids)}}]


def on_disk(*words):
    files = [path for path in load_settings().home.rglob("*") if path.is_file()]
    # Closing a file of SQLite's here would drop this process's locks on it.
    return [word for word in words if subprocess.run(["grep", "-qaF", word, *files]).returncode == 0]


def kinds_left():
    with database().read() as connection:
        return set(connection.scalars(select(resources.c.kind).filter_by(owner="local")))


def test_files_of_one_name_all_arrive(client):
    both = "{'export-2.txt': 'b', 'export.txt': 'a'}"
    assert logs(ask(client, with_files(LIST, b"a", b"b", b"a"))) == both
    a, b = (client.files.create(file=("export.txt", each), purpose="user_data").id for each in (b"a", b"b"))
    first = ask(client, "Hello.", tools=auto_with(a))
    assert logs(ask(client, LIST, tools=auto_with(b, a), previous_response_id=first.id)) == both
    box = client.containers.create(name="c", file_ids=[a, b]).id
    assert len(client.containers.files.list(box).data) == 2


@pytest.mark.parametrize("how", ["trace", "response", "retention"])
def test_a_deleted_response_leaves_nothing(client, server, how):
    words = ("GivenWord", "MadeWord", "AskedWord")
    request = with_files(f"AskedWord {MAKE}", b"GivenWord" * 10_000)
    once = {"extra_headers": {"Idempotency-Key": "a"}}
    response = ask(client, request, **once)
    assert on_disk(*words) == list(words)
    if how == "trace":
        url = f"{server.url}/api/traces/{response.workings['trace_id']}"
        assert httpx.delete(url, headers={"x-api-key": server.key}).json()["erased"]
    elif how == "response":
        client.responses.delete(response.id)
    else:
        with database().write() as connection:
            connection.execute(update(traces).values(stored_ns=0))
        open_store(dataclasses.replace(load_settings(), retention_days=1))
    assert (on_disk(*words), kinds_left()) == ([], set())
    if how == "trace":
        assert ask(client, request, **once).id != response.id


def test_a_deleted_turn_is_not_sent_again(client, model):
    first = ask(client, with_files("KeptWord", b"kept", name="kept.txt"))
    second = ask(client, with_files(f"AskedWord {MAKE}", b"GivenWord"), previous_response_id=first.id)
    third = ask(client, "Thanks.", previous_response_id=second.id)
    assert "AskedWord" in str(model.requests[-1].messages)
    client.responses.delete(second.id)
    assert on_disk("GivenWord", "MadeWord", "AskedWord") == []
    assert logs(ask(client, LIST, previous_response_id=third.id)) == "{'kept.txt': 'kept'}"
    heard = str(model.requests[-1].messages)
    assert "KeptWord" in heard and "Thanks." in heard and "AskedWord" not in heard


def test_responses_of_schema_9_are_tied_to_their_traces(client, model):
    first = ask(client, f"AskedWord {MAKE}", extra_headers={"Idempotency-Key": "a"})
    second = ask(client, "Thanks.", previous_response_id=first.id)
    with database().write() as connection:
        old_kinds = ("response", "container", "container file", "idempotency key")
        connection.execute(
            delete(resources).filter_by(owner="local").where(resources.c.kind.not_in(old_kinds))
        )
        connection.execute(update(resources).where(resources.c.kind != "response").values(trace_id=None))
        for row in connection.execute(select(resources).filter_by(kind="response")).all():
            response = json.loads(row.data)
            for turn in response["_context"]["conversation"]["turns"]:
                turn.pop("traces", None)
            connection.execute(update(resources).filter_by(id=row.id).values(data=json.dumps(response)))
        connection.exec_driver_sql("DROP INDEX traces_failed")
        for table in ("chores", "tallies", "tallied", "trace_causes", "trace_words", "trace_words_index"):
            connection.exec_driver_sql(f"DROP TABLE {table}")
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '0009'")
    database().migrate()
    open_store().deletion.delete([])
    assert cited_content(client, first) == b"MadeWord"
    client.responses.delete(first.id)
    third = ask(client, "Again.", previous_response_id=second.id)
    assert "Thanks." in (heard := str(model.requests[-1].messages)) and "AskedWord" not in heard
    for response in (second, third):
        client.responses.delete(response.id)
    assert (on_disk("MadeWord"), kinds_left()) == ([], set())


def test_a_named_container_outlasts_its_responses(client):
    box = client.containers.create(name="auto").id
    response = ask(client, MAKE, tools=[{"type": "code_interpreter", "container": box}])
    client.responses.delete(response.id)
    assert cited_content(client, response) == b"MadeWord"


def test_with_content_off_files_work_and_are_not_stored(model, monkeypatch):
    with serving(model=model) as server, client_of(server) as client:
        earlier = client.files.create(file=("earlier.txt", b"EarlierWord"), purpose="user_data")
    monkeypatch.setenv("WORKINGS_STORE_CONTENT", "0")
    monkeypatch.setattr(containers, "_SECONDS_BETWEEN_LOOKS", 0.05, raising=False)
    with serving(model=model) as server, client_of(server) as client:
        upload = client.files.create(file=("up.txt", b"UploadWord"), purpose="user_data")
        response = ask(client, with_files(MAKE, b"GivenWord"), tools=auto_with(upload.id, earlier.id))
        assert cited_content(client, response) == b"MadeWord"
        assert [file.id for file in client.files.list(limit=1)] == [upload.id, earlier.id]
        assert on_disk("EarlierWord", "UploadWord", "GivenWord", "MadeWord", "up.txt") == ["EarlierWord"]
        open_store().deletion.delete([response.workings["trace_id"]])
        eventually(lambda: not client.containers.list().data)
        ask(client, "Hello.")
        for container in server.state.part(containers.Containers)._live.values():
            container.expires = 0
        eventually(lambda: not client.containers.list().data)


def test_item_references_as_vercels_ai_sdk_sends_them(client, model):
    first = ask(client, "run x = 'Kept' + 'Word'; print(x)")
    code, answer = ({"type": "item_reference", "id": item.id} for item in first.output)
    history = [{"role": "user", "content": "First."}, code, code, {"id": answer["id"]}]
    second = ask(client, [*history, {"role": "user", "content": "run print(len(x))"}])
    assert logs(second) == "8"
    assert [m.text.strip() for m in model.requests[-1].messages if m.role == "tool"][:-1] == ["KeptWord"]
    listed = client.responses.input_items.list(second.id, order="asc")
    assert [item.type for item in listed] == ["message", "code_interpreter_call", "message", "message"]
    with pytest.raises(openai.NotFoundError):
        ask(client, [{"type": "item_reference", "id": "msg_1"}, {"role": "user", "content": "Hello."}])
    client.responses.delete(first.id)
    assert on_disk("KeptWord") == []
