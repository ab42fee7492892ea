"""Sandboxes on workers, through `workings serve --ray` and unmodified clients."""

import contextlib
import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest
from e2b_code_interpreter import Sandbox
from support.ray_cluster import ADDRESS, wait_until
from support.scripts import python

from workings.server.keys import new_key
from workings.store import open_store
from workings.trace import keys
from workings.trace.storage import load_trace

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]


@pytest.fixture
def server(cluster, drive, folder, monkeypatch):
    (folder / "script.json").write_text(json.dumps([python("print(6 * 7)"), "It is 42."]))
    command = ("workings", "serve", "--port", "0", "--model", "scripted:script.json", "--ray", ADDRESS)
    server = drive(*command, WORKINGS_API_KEY=(key := new_key()))
    port = server.until(lambda: re.search(r"Serving on http://127.0.0.1:(\d+)", server.out))[1]
    server.url, server.key = f"http://127.0.0.1:{cluster.forward(port)}", key
    settings = {"API_URL": server.url, "SANDBOX_URL": server.url, "API_KEY": key, "DOMAIN": "localhost"}
    for name, value in settings.items():
        monkeypatch.setenv(f"E2B_{name}", value)
    return server


def last_worker():
    """Where the newest cell of any trace ran."""
    store = open_store()
    cells = [span for run in store.traces.list() for span in load_trace(store, run.id).of_kind("execution")]
    return max(cells, key=lambda span: span.start).attributes[keys.WORKER]


def worker_of(box):
    assert box.run_code("6 * 7").text == "42"
    return last_worker()


def places(count):
    """The workers of so many new sandboxes, all live at once."""
    with contextlib.ExitStack() as live:
        return [worker_of(live.enter_context(Sandbox.create())) for _ in range(count)]


def test_a_server_places_by_memory_and_outlives_a_worker(cluster, server):
    """One story, since a server takes seconds to start."""
    assert "which has 2 workers" in server.err
    _sandboxes_go_where_memory_is_free(cluster, server)
    _the_other_doors_lead_to_workers(cluster, server)
    _a_lost_worker_costs_only_variables(cluster, server)

    late = cluster.lax = cluster.add_worker()
    server.until(lambda: late in places(3))

    assert Sandbox.create().commands.run("sleep 1000", background=True) and cluster.leftovers()
    server.process.kill()
    wait_until(lambda: not cluster.leftovers(), cluster.leftovers)
    assert len(server.out.splitlines()) == 2 and "Traceback" not in server.err


def _sandboxes_go_where_memory_is_free(cluster, server):
    one, other = cluster.workers
    with cluster.memory_of(one, 3000) as set_one, cluster.memory_of(other, 3000) as set_other:
        for roomy, mb in ((one, (1800, 600)), (other, (600, 1800))):
            set_one(mb[0])
            set_other(mb[1])
            server.until(lambda roomy=roomy: places(3) == [roomy] * 3)
        set_one(1800)
        server.until(lambda: set(places(2)) == {one, other})


def _the_other_doors_lead_to_workers(cluster, server):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key=server.key)
    tools = [{"type": "code_interpreter", "container": {"type": "auto"}}]
    answer = client.responses.create(model="workings", input="What is 6 times 7?", tools=tools)
    assert answer.output_text == "It is 42." and last_worker() in cluster.workers
    newest = open_store().traces.list()[0].id
    with httpx.Client(base_url=server.url, headers={"authorization": f"Bearer {server.key}"}) as http:
        assert last_worker() in http.get(f"/api/traces/{newest}").text
        assert last_worker() in http.get(f"/traces/{newest}").text


def _a_lost_worker_costs_only_variables(cluster, server):
    boxes = {cluster.strict: [], cluster.lax: []}
    while len(boxes[cluster.lax]) < 2 or not boxes[cluster.strict]:
        box = Sandbox.create(envs={"LASTING": "yes"})
        boxes[worker_of(box)].append(box)
    (busy, idle, *_), (spared, *_) = boxes[cluster.lax], boxes[cluster.strict]
    large = bytes(range(256)) * 20_000  # more than a jail may send unread
    for box in (busy, idle, spared):
        box.files.write("given.bin", large)
        assert not box.run_code("x = 1; open('made.txt', 'w').write('kept')").error

    printed = []
    with ThreadPoolExecutor(1) as pool:
        code = "print('begun', flush=True); import time; time.sleep(1000)"
        cell = pool.submit(busy.run_code, code, on_stdout=printed.append)
        server.until(lambda: printed)
        cluster.kill(cluster.lax)
        error = cell.result().error
    assert f"its worker, {cluster.lax}, was lost. Variables are lost; files are kept." in error.value

    assert "Variables are lost" in "".join(idle.run_code("1").logs.stderr)
    for box in (busy, idle):
        assert worker_of(box) == cluster.strict
        assert box.run_code("x").error.name == "NameError"
        assert box.commands.run("cat made.txt; echo $LASTING").stdout == "keptyes\n"
        assert box.files.read("given.bin", format="bytes") == large
    assert spared.run_code("x").text == "1"
    for box in (*boxes[cluster.lax], *boxes[cluster.strict]):
        box.kill()


def test_the_settings_of_both_sides_hold_on_workers(cluster, drive):
    seen = json.loads(drive(sys.executable, "placing.py", WORKINGS_RAY=ADDRESS).ended(0).out)
    assert seen["landlock"] == [[cluster.lax, "landlock"]] * 3
    assert seen["floor"].startswith("IsolationError: On the worker worker-")
    assert seen["cap"].startswith("CapacityError") and "max_sandboxes" in seen["cap"]
    wait_until(lambda: not cluster.leftovers(), cluster.leftovers)


@pytest.mark.exhaustive
def test_a_server_that_is_told_to_stop_ends_quietly(cluster, server):
    assert worker_of(Sandbox.create()) in cluster.workers
    server.process.terminate()
    assert {json.loads(line)["level"] for line in server.ended(0).err.splitlines()[1:]} == {"info"}
    wait_until(lambda: not cluster.leftovers(), cluster.leftovers)
