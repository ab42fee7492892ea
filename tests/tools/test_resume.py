"""A resumed program repeats no write."""

import subprocess
import sys
import threading

import pytest

from workings import NotFoundError, Sandbox, Toolbox
from workings.store import open_store

KILLED_HOST = """
import os, sys
from workings import Sandbox, Toolbox

def write(n: int):
    with open(sys.argv[1], "a") as log:
        print(n, file=log)
    if n == 5:
        os.kill(os.getpid(), 9)

tools = Toolbox()
tools.add(write)
Sandbox(tools=tools).run("for n in range(10): await tools.write(n=n)", journal="nightly")
"""


@pytest.fixture
def written():
    return []


@pytest.fixture
def tools(written):
    tools = Toolbox()

    @tools.add
    def write(n: int, loud: bool = False):
        written.append(n)
        return len(written)

    return tools


def test_a_program_that_fails_halfway_is_edited_and_makes_each_write_once(tools, written):
    with Sandbox(tools=tools) as box:
        failed = box.run("for n in range(10):\n    1 / (5 - n)\n    await tools.write(n=n)")
    assert [call.status for call in failed.calls] == ["finished"] * 5
    edited = "await asyncio.gather(*(tools.write(loud=False, n=n) for n in reversed(range(10))))"
    with Sandbox(tools=tools) as box:
        mended = box.run(edited, resume=failed.id)
        assert (sorted(written), mended.data[5:]) == (list(range(10)), [5, 4, 3, 2, 1])
        assert all(call.replayed for call in box.run(edited, resume=failed).calls)
        box.run(edited)
    assert len(written) == 20


def test_the_same_call_counts_by_occurrence_and_a_failed_try_is_not_one(tools, written):
    tries = []

    @tools.add
    def flaky():
        tries.append(1)
        assert len(tries) > 1

    code = "for _ in range(2):\n    try:\n        await tools.flaky(); break\n    except ToolError: pass\n"
    with Sandbox(tools=tools) as box:
        failed = box.run(code + "await tools.write(n=1); await tools.write(n=1); 1/0")
        assert box.run(code + "[await tools.write(n=1) for _ in range(3)]", resume=failed).data == [1, 2, 3]
    assert (len(tries), written) == (2, [1, 1, 1])


def test_writes_under_way_at_an_error_or_a_timeout_are_not_repeated(tools, written):
    with Sandbox(tools=tools) as box:
        everything = "await asyncio.gather(*(tools.write(n=n) for n in range(300))"
        failed = box.run(f"{everything}, tools.missing())")
        slow = box.run(f"{everything})\nwhile True: pass", resume=failed, timeout=1)
        assert (slow.status, box.run(f"{everything})", resume=slow).status) == ("timeout", "ok")
    assert sorted(written) == list(range(300))


@pytest.mark.parametrize(
    ("again", "expected"),
    [(False, [*range(10)]), pytest.param(True, [*range(6), *range(5, 10)], marks=pytest.mark.slow)],
)
def test_after_a_killed_host_the_write_in_doubt_stops_for_a_decision(
    tools, written, tmp_path, again, expected
):
    assert subprocess.run([sys.executable, "-c", KILLED_HOST, tmp_path / "log"]).returncode == -9
    written += map(int, (tmp_path / "log").read_text().split())
    careless = "for n in range(10):\n    try: await tools.write(n=n)\n    except BaseException: pass"
    with Sandbox(tools=tools) as box:
        stopped = box.run(careless, journal="nightly")
        (doubt,) = [call for call in stopped.calls if call.status == "unknown"]
        assert (stopped.error.name, doubt.arguments, written) == ("DecisionNeeded", {"n": 5}, [*range(6)])
        assert box.run(careless, resume=stopped, decisions={doubt.id: again}).ok
    assert written == expected


def test_a_write_that_times_out_is_unknown_and_a_read_only_fails():
    tools, never = Toolbox(timeout=0.1), threading.Event()
    tools.add(lambda: never.wait(5), name="write")
    tools.add(lambda: never.wait(5), name="read", read_only=True)
    with Sandbox(tools=tools) as box:
        assert [box.run(f"await tools.{name}()").calls[0].status for name in ("write", "read")] == [
            "unknown",
            "failed",
        ]
    never.set()


def test_with_nobody_to_ask_a_call_waits_until_it_is_decided(written):
    tools = Toolbox(rules=[{"then": "ask"}])
    tools.add(lambda n: written.append(n), name="write")
    code = "await tools.write(n=1); await tools.write(n=1)"
    with Sandbox(tools=tools) as box:
        first = box.run(code)
        second = box.run(code, resume=first, decisions={first.calls[0].id: True})
    assert ([call.status for call in second.calls], written) == (["finished", "waiting"], [1])


def test_a_journal_goes_with_its_trace_and_is_then_missed_loudly(tools):
    with Sandbox(tools=tools, trace=True) as box:
        cell = box.run("await tools.write(n=1)")
    open_store().deletion.delete([box.trace_id])
    assert open_store().journals.calls(cell.id) == []
    with Sandbox(tools=tools) as box, pytest.raises(NotFoundError, match="cannot be resumed"):
        box.run("1", resume=cell)


def test_two_secrets_are_two_arguments(written):
    tools = Toolbox(secrets=[{"from": "tokens", "fields": "token", "to": "revoke"}])
    tools.add(
        lambda: '[{"token": "staging-token"}, {"token": "the-live-token"}]', name="tokens", read_only=True
    )
    tools.add(lambda token: written.append(token), name="revoke")
    code = (
        "import json; found = json.loads(await tools.tokens())\nawait tools.revoke(found[{}]['token']); 1/0"
    )
    with Sandbox(tools=tools) as box:
        failed = box.run(code.format(0))
        for place in (0, 1):
            box.run(code.format(place), resume=failed)
    assert written == ["staging-token", "the-live-token"]


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (type("RemoteProtocolError", (Exception,), {})(), "unknown"),
        (ConnectionResetError(), "unknown"),
        (ConnectionRefusedError(), "failed"),
        (StopIteration(), "failed"),
    ],
)
def test_a_broken_connection_is_unknown_and_approving_does_not_send_it_again(written, error, status):
    tools = Toolbox(approve=lambda call: True)

    @tools.add
    def pay():
        written.append(1)
        raise error

    with Sandbox(tools=tools) as box:
        again = box.run("await tools.pay()", resume=box.run("await tools.pay()"))
    assert (again.calls[0].status, len(written)) == (status, 1 if status == "unknown" else 2)
