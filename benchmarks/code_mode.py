"""The cost of a tool call from a program, beside FastMCP's code mode, in one run.

.venv/bin/python benchmarks/code_mode.py

FastMCP is installed into a temporary environment, where this file runs again as the peer. It has code mode as a
server's transform and as a client's wrapper; both are measured, in memory and with their cap of 50 calls lifted.
Everything else, on both sides, is at its default. The contenders take turns, so they meet the same load.
"""

import asyncio
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

PEER = ("fastmcp[code-mode]==4.2.10", "pydantic-monty==1.7.0")
TOOLS, SEQUENTIAL, GATHERED, PAUSE, ROUNDS = 500, 50, 200, 0.05, 4


def catalog():
    def adder(amount):
        async def add(n: int) -> int:
            return n + amount

        return add

    async def pause(n: int) -> int:
        await asyncio.sleep(PAUSE)
        return n

    return {f"add_{amount}": adder(amount) for amount in range(1, TOOLS)} | {"pause": pause}


def programs(call, unwrap):
    """Each with the value that it must give."""
    loop = "n = 0\nfor _ in range({count}):\n    n = (await " + "{call}" + ")" + unwrap + "\nn"
    gather = (
        f"import asyncio\nresults = await asyncio.gather(*[{call('pause')} for n in range({GATHERED})])\n"
        f"sum([result{unwrap} for result in results])"
    )
    return {
        "empty": (loop.format(count=0, call=call("add_1")), 0),
        "sequential": (loop.format(count=SEQUENTIAL, call=call("add_1")), SEQUENTIAL),
        "gathered": (gather, sum(range(GATHERED))),
    }


async def be_the_peer():
    from fastmcp import Client, FastMCP
    from fastmcp.experimental.client.code_mode import CodeModeClient
    from fastmcp.experimental.transforms.code_mode import CodeMode

    def server(*transforms):
        made = FastMCP("peer", transforms=list(transforms))
        for name, function in catalog().items():
            made.tool(function, name=name, description=f"The tool {name}.")
        return made

    async with (
        Client(server(CodeMode(max_tool_calls=None))) as transform,
        CodeModeClient(Client(server()), max_tool_calls=None) as wrapper,
    ):
        while line := await asyncio.to_thread(sys.stdin.readline):
            kind, code = json.loads(line)
            client = {"server": transform, "client": wrapper}[kind]
            began = time.perf_counter()
            result = await client.call_tool("execute", {"code": code})
            print(json.dumps([time.perf_counter() - began, result.content[0].text]), flush=True)


def start_peer(folder):
    from uv import find_uv_bin

    python = f"{folder}/peer/bin/python"
    subprocess.run([find_uv_bin(), "venv", "-q", "--python", sys.executable, f"{folder}/peer"], check=True)
    subprocess.run([find_uv_bin(), "pip", "install", "-q", "--python", python, *PEER], check=True)
    quiet = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_TELEMETRY_MODE": "off", "HOME": folder}
    pipe = subprocess.PIPE
    return subprocess.Popen([python, "-I", __file__, "--peer"], env=quiet, stdin=pipe, stdout=pipe, text=True)


def theirs(peer, kind):
    def run(code):
        print(json.dumps([kind, code]), file=peer.stdin, flush=True)
        return json.loads(peer.stdout.readline())

    return run, programs(lambda name: f"call_tool('{name}', {{'n': n}})", "['result']")


def ours(stack, *, read_only, **options):
    from workings import Sandbox, Toolbox

    tools = stack.enter_context(Toolbox())
    for name, function in catalog().items():
        tools.add(function, name=name, description=f"The tool {name}.", read_only=read_only)
    box = stack.enter_context(Sandbox(tools=tools, **options))

    def run(code):
        began = time.perf_counter()
        cell = box.run(code)
        seconds = time.perf_counter() - began
        assert all(call.status == "finished" and not call.replayed for call in cell.calls), cell
        return seconds, cell.value

    return run, programs(lambda name: f"tools.{name}(n=n)", "")


def measure(contenders):
    """For each, the overhead of a call and the time of the gathered calls, in ms."""
    times = {label: {"empty": [], "sequential": [], "gathered": []} for label in contenders}
    for turn in range(1 + ROUNDS):
        for label, (run, its_programs) in contenders.items():
            for name, (code, expected) in its_programs.items():
                if name == "gathered" and turn % 2 == 0:
                    continue  # two turns are enough for the longest
                seconds, value = run(code)
                assert value == str(expected), (label, name, value)
                if turn:  # the first warms up
                    times[label][name].append(seconds * 1000)
                time.sleep(0.02)  # what is stored in the background is not charged to the next
    medians = {label: [statistics.median(each) for each in kinds.values()] for label, kinds in times.items()}
    return {
        label: ((full - empty) / SEQUENTIAL, gathered) for label, (empty, full, gathered) in medians.items()
    }


def main():
    with contextlib.ExitStack() as stack:
        folder = os.environ["WORKINGS_HOME"] = stack.enter_context(tempfile.TemporaryDirectory())
        peer = stack.enter_context(start_peer(folder))
        results = measure(
            {
                "FastMCP, server": theirs(peer, "server"),
                "FastMCP, client": theirs(peer, "client"),
                "workings, reads": ours(stack, read_only=True),
                "workings, writes": ours(stack, read_only=False),
                "workings, reads, traced": ours(stack, read_only=True, trace=True),
                "workings, writes, traced": ours(stack, read_only=False, trace=True),
            }
        )
    server, client = results["FastMCP, server"], results["FastMCP, client"]
    print(f"{TOOLS} tools, medians; {GATHERED} gathered calls of {PAUSE * 1000:.0f} ms; {PEER[0]}")
    print(f"{'':<26}{'a call, ms':>12}{'server / it':>13}{'client / it':>13}{'gathered, ms':>14}")
    for label, (overhead, gathered) in results.items():
        ratios = f"{server[0] / overhead:>12.1f}x{client[0] / overhead:>12.1f}x"
        print(f"{label:<26}{overhead:>12.3f}{ratios}{gathered:>14.0f}")


if __name__ == "__main__":
    asyncio.run(be_the_peer()) if sys.argv[1:] == ["--peer"] else main()
