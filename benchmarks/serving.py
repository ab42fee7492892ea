"""Many clients at once on a real server on loopback, with a scripted model.

    python benchmarks/serving.py [--clients 200] [--beside CHECKOUT]

Each client asks for one response, which runs a cell in a sandbox of its own; none may lose its answer or its trace.
Then a small cell is timed alone, and beside a sandbox that floods its output for ten seconds, and beside a large audit.
It also gives responses and audits a second on one core and on two, and with `--beside` those of another version.
"""

import argparse
import asyncio
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

import httpx2

KEY = "a-key-for-the-benchmark"
TOOLS = [{"type": "code_interpreter", "container": {"type": "auto"}}]
FLOOD = "import time\nend = time.time() + 10\nwhile time.time() < end: print('x' * 1000)"


def be_the_server(port: int) -> None:
    from workings.models import ScriptedModel
    from workings.server.config import Config
    from workings.server.listening import run
    from workings.settings import load_settings

    def reply(request):
        last = request.messages[-1]
        if last.role == "tool":
            return f"It is {last.text.split()[1]}."
        return {"tool_calls": [{"name": "python", "arguments": {"code": last.text}}]}

    config = Config(settings=load_settings(), key=KEY, model=ScriptedModel(reply), sandboxes=1000)
    run(config, "127.0.0.1", port, lambda url, _link: print(url, flush=True))


def spread(seconds: list[float]) -> str:
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    return f"p50 {cuts[49] * 1000:,.0f} ms, p99 {cuts[98] * 1000:,.0f} ms"


async def respond(http, n: int) -> tuple[float, str]:
    started = time.perf_counter()
    made = await http.post("/v1/responses", json={"model": "scripted", "input": f"{n} ** 2", "tools": TOOLS})
    assert made.status_code == 200 and f"It is {n**2}." in made.text, made.text
    return time.perf_counter() - started, made.json()["workings"]["trace_id"]


async def sandbox(http):
    made = (await http.post("/sandboxes", json={"templateID": "base"})).json()
    headers = {"e2b-sandbox-id": made["sandboxID"], "x-access-token": made["envdAccessToken"]}

    async def run(code: str) -> float:
        started = time.perf_counter()
        done = await http.post("/execute", json={"code": code}, headers=headers)
        assert done.status_code == 200 and all(
            json.loads(line)["type"] != "error" for line in done.text.splitlines()
        )
        return time.perf_counter() - started

    return run


async def measure(url: str, clients: int) -> None:
    limits = httpx2.Limits(max_connections=None)
    async with httpx2.AsyncClient(
        base_url=url, headers={"x-api-key": KEY}, limits=limits, timeout=300, trust_env=False
    ) as http:
        alone = [(await respond(http, n))[0] for n in range(21)][1:]
        together = await asyncio.gather(*(respond(http, n) for n in range(clients)))
        traces = [await http.get(f"/api/traces/{trace_id}") for _, trace_id in together]
        whole = {trace.json()["id"] for trace in traces if trace.json()["status"] == "answered"}
        print(f"One client: {spread(alone)}")
        print(
            f"{clients} at once: {spread([seconds for seconds, _ in together])}; {len(whole)} answers and traces"
        )
        assert len(whole) == clients

        small, loud = await sandbox(http), await sandbox(http)
        quiet = [await small("1 + 1") for _ in range(200)]
        flood, beside = asyncio.create_task(loud(FLOOD)), []
        while not flood.done():
            beside.append(await small("1 + 1"))
        await flood
        print(f"A small cell alone: {spread(quiet)}; beside a flood: {spread(beside)}")
        auditing, beside = asyncio.create_task(audit(http, 100_000)), []
        while not auditing.done():
            beside.append(await small("1 + 1"))
        await auditing
        print(f"Beside the largest audit: {spread(beside)}")


async def audit(http, rows: int) -> None:
    output = "\n".join(f"item{n} {n * 7919 % 100_000 / 100}" for n in range(rows))
    call = {"id": "1", "type": "function", "function": {"name": "python", "arguments": '{"code": "show()"}'}}
    messages = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": output},
        {"role": "assistant", "content": "Item3 had the highest revenue, 123.456."},
    ]
    assert (await http.post("/api/audits", json=messages)).json()["claims"]


async def rates(url: str) -> tuple[float, float, float]:
    """A lone client's median in ms, and responses and audits a second for eight clients."""

    async def a_second(work, count):
        async def client(first):
            for n in range(first, count, 8):
                await work(n)

        began = time.perf_counter()
        await asyncio.gather(*map(client, range(8)))
        return count / (time.perf_counter() - began)

    async with httpx2.AsyncClient(
        base_url=url, headers={"x-api-key": KEY}, timeout=300, trust_env=False
    ) as http:
        await a_second(lambda n: respond(http, n), 24)
        await a_second(lambda n: audit(http, 10), 8)
        alone = statistics.median([(await respond(http, n))[0] for n in range(40)]) * 1000
        return (
            alone,
            await a_second(lambda n: respond(http, n), 160),
            await a_second(lambda n: audit(http, 1000), 48),
        )


@contextlib.contextmanager
def server(cores: int, checkout: str | None = None):
    with tempfile.TemporaryDirectory() as home:
        environment = (
            os.environ | {"WORKINGS_HOME": home} | ({"PYTHONPATH": f"{checkout}/src"} if checkout else {})
        )
        script = f"{checkout}/benchmarks/serving.py" if checkout else __file__
        chosen = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
        words = ["taskset", "--cpu-list", chosen, sys.executable, script, "--serve"]
        with subprocess.Popen(words, env=environment, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process.stdout.readline().strip()
            finally:
                process.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--beside", metavar="CHECKOUT")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return be_the_server(0)
    with server(2) as url:
        asyncio.run(measure(url, options.clients))
    print(f"{'':<20}{'alone, ms':>10}{'responses/s':>13}{'audits/s':>10}")
    others = [("The other, on two", 2, options.beside)] if options.beside else []
    for label, cores, checkout in (("One core", 1, None), ("Two cores", 2, None), *others):
        with server(cores, checkout) as url:
            print("{:<20}{:>10.1f}{:>13.1f}{:>10.1f}".format(label, *asyncio.run(rates(url))))
    return None


if __name__ == "__main__":
    main()
