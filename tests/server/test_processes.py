"""A server of several processes acts as one."""

import signal
from pathlib import Path

import e2b
import httpx
import openai
import psutil
import pytest
from e2b_code_interpreter import Sandbox
from support.responding import ask, client_of, logs
from support.serving import eventually, served

WITH_A_SCRIPTED_MODEL = """
import os, sys
from support.responding import obedient
from workings.models import ScriptedModel
from workings.server.config import Config
from workings.server.listening import run
from workings.settings import load_settings

config = Config(
    settings=load_settings(), key=os.environ["WORKINGS_API_KEY"], model=ScriptedModel(obedient), workers=3, json_mb=1
)
run(config, "127.0.0.1", 0, lambda url, link: print(url, flush=True))
"""


def get(server, path):
    return httpx.get(server.url + path, headers={"x-api-key": server.key})


def use_e2b(server, monkeypatch):
    names = {"API_URL": server.url, "SANDBOX_URL": server.url, "API_KEY": server.key, "DOMAIN": "localhost"}
    for name, value in names.items():
        monkeypatch.setenv(f"E2B_{name}", value)


def with_sandboxes(server):
    """How many of its processes have a template."""
    first = psutil.Process(server.process.pid)
    ours = [each for each in (first, *first.children()) if each.cmdline() == first.cmdline()]
    return sum(any(child not in ours for child in each.children()) for each in ours)


@pytest.mark.parametrize("store_content", ["true", "false"])
def test_responses_spread_and_each_finds_its_container(store_content):
    variables = {"PYTHONPATH": str(Path(__file__).parents[1]), "WORKINGS_STORE_CONTENT": store_content}
    with served(program=("-c", WITH_A_SCRIPTED_MODEL), **variables) as server, client_of(server) as client:
        file = client.files.create(file=("n.txt", b"7"), purpose="user_data")
        for n in range(3):
            box = client.containers.create(name="mine", file_ids=[file.id])
            tools = [{"type": "code_interpreter", "container": box.id}]
            ask(client, f"run x = {n} * int(open('n.txt').read())", tools=tools)
            assert [logs(ask(client, f"run print(x + {more})", tools=tools)) for more in (1, 2)] == [
                str(7 * n + 1),
                str(7 * n + 2),
            ]
        assert with_sandboxes(server) > 1
        for n in range(6) if store_content == "true" else ():
            first = ask(client, f"run y = {n}")
            with ask(client, "run print(y)", previous_response_id=first.id, stream=True) as events:
                assert logs(list(events)[-1].response) == str(n)
            slow = ask(client, f"run import time; time.sleep(6{n})", background=True)
            with client_of(server) as another, pytest.raises(openai.BadRequestError, match="in_progress"):
                ask(another, "run 1", previous_response_id=slow.id)
            assert client.responses.cancel(slow.id).status == "cancelled"
        for _ in range(3):
            refused = httpx.post(
                f"{server.url}/api/audits", headers={"x-api-key": server.key}, content=b" " * (8 << 20)
            )
            assert refused.status_code == 413
    assert (server.process.returncode) == 0


def test_sandboxes_spread_within_one_limit_and_all_are_paused_at_the_end(monkeypatch):
    with served("--workers=3", "--sandboxes=4") as server:
        use_e2b(server, monkeypatch)
        boxes = [Sandbox.create() for _ in range(4)]
        for n, box in enumerate(boxes):
            box.files.write("data", bytes([n]) * (3 << 20))
            box.run_code(f"n = {n}")
        with pytest.raises(e2b.RateLimitException):
            Sandbox.create()
        assert [box.files.read("data", format="bytes") for box in boxes] == [
            bytes([n]) * (3 << 20) for n in range(4)
        ]
        assert {each.sandbox_id for each in Sandbox.list().next_items()} == {box.sandbox_id for box in boxes}
        assert with_sandboxes(server) > 1
        assert "\nworkings_sandboxes 4.0" in get(server, "/metrics").text
        family = psutil.Process(server.process.pid).children(recursive=True)
    assert not psutil.wait_procs(family, 10)[1]
    with served("--workers=2") as server:
        use_e2b(server, monkeypatch)
        assert [Sandbox.connect(box.sandbox_id).run_code("n").text for box in boxes] == ["0", "1", "2", "3"]


def test_a_resting_container_in_another_process_gives_way(monkeypatch):
    with served("--workers=2", "--sandboxes=1") as server, client_of(server) as client:
        use_e2b(server, monkeypatch)
        file = client.files.create(file=("n.txt", b"7"), purpose="user_data")
        for _ in range(2):
            client.containers.create(name="resting", file_ids=[file.id])
            with Sandbox.create():
                eventually(lambda: "\nworkings_sandboxes 1.0" in get(server, "/metrics").text)


def test_the_rate_is_counted_once():
    with served("--workers=3", "--rate=5") as server:
        statuses = [get(server, f"/sandboxes/{n}").status_code for n in range(8)]
    assert statuses == [404] * 5 + [429] * 3


def test_a_large_audit_keeps_no_process_busy_that_answers_others():
    output = "\n".join(f"item{n} {n * 7919 % 100_000 / 100}" for n in range(30_000))
    call = {"id": "1", "type": "function", "function": {"name": "python", "arguments": '{"code": "show()"}'}}
    messages = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": output},
        {"role": "assistant", "content": "Item3 had the highest revenue, 123.456."},
    ]
    with served("--workers=1") as server:
        front = psutil.Process(server.process.pid)
        (back,) = front.children()
        assert get(server, "/health").is_success
        before = [sum(each.cpu_times()[:2]) for each in (front, back)]
        audit = httpx.post(
            f"{server.url}/api/audits", headers={"x-api-key": server.key}, json=messages, timeout=120
        )
        spent = [sum(each.cpu_times()[:2]) - then for each, then in zip((front, back), before, strict=True)]
    assert audit.json()["claims"] and spent[1] > 5 * spent[0]


@pytest.mark.parametrize("victim", [0, 1])
def test_none_outlives_a_killed_one(victim):
    with served("--workers=2") as server:
        first = psutil.Process(server.process.pid)
        family = [first, *first.children()]
        family[victim].send_signal(signal.SIGKILL)
        assert server.process.wait(30) == (1 if victim else -signal.SIGKILL)
        eventually(lambda: all(not each.is_running() or each.status() == "zombie" for each in family))
        assert ("all of them stop" in server.log()) == bool(victim)
