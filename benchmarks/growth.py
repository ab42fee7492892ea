"""Whether ten times the work costs ten times as much: a run's steps, a conversation's turns, an audit's rows, and
a trace's spans that are sent one a request.

    .venv/bin/python benchmarks/growth.py

The model is scripted. Times are this process's CPU, so they leave out the sandbox's own work.
"""

import asyncio
import os
import statistics
import tempfile
import time
from collections import Counter

from workings import Agent, Budget, Toolbox
from workings.auditing import claims_in
from workings.models import ScriptedModel
from workings.records import RecordedRun, Step
from workings.server.api.receiver import Receiver
from workings.server.config import Config
from workings.server.state import State
from workings.settings import load_settings
from workings.trace.formats.otlp_wire import WireSpan

CODE = "print(await tools.double(n={n}), 'x' * 300)"


def double(n: int) -> int:
    """Twice the number."""
    return 2 * n


def step(n):
    return {"tool_calls": [{"name": "python", "arguments": {"code": CODE.format(n=n)}}]}


async def cost(turns, steps):
    script = [
        reply for turn in range(turns) for reply in (*(step(turn * steps + n) for n in range(steps)), "Done.")
    ]
    (tools := Toolbox()).add(double)
    began = time.process_time()
    budget = Budget(steps=steps + 1, tokens=10**9)
    async with Agent(ScriptedModel(script), tools=tools, budget=budget) as agent:
        for _ in range(turns):
            assert (run := await agent.ask("Go on.")).status == "answered", run.answer
    return time.process_time() - began


def audit_cost(rows):
    output = "\n".join(f"item{n} {n * 7919 % 100_000 / 100:.2f} {n % 97}" for n in range(rows))
    answer = "Item3 had the highest revenue, 123.456, which is 4.21% of the total."
    began = time.process_time()
    assert claims_in(RecordedRun(id="rows", activities=(Step("print(df)", output, True),), answer=answer))
    return time.process_time() - began


def otlp_cost(receiver, store, count):
    trace_id, now, began = os.urandom(16).hex(), time.time_ns(), time.process_time()
    for n in range(count, 0, -1):
        call = {"tool.name": "python", "input.value": f'{{"code": "print({n})"}}', "output.value": str(n)}
        about = call if n > 1 else {"openinference.span.kind": "AGENT", "output.value": "It is 2."}
        parent = f"{1:016x}" if n > 1 else None
        span = WireSpan(trace_id, f"{n:016x}", parent, "work", now + n, now + count, False, "", about, ())
        receiver.receive(store, [span], Counter())
    assert count - 1 in [trace.steps for trace in store.traces.list(limit=3)]
    return time.process_time() - began


async def main():
    await cost(1, 2)
    for name, small, large in (("200 steps", (1, 20), (1, 200)), ("100 turns", (10, 1), (100, 1))):
        base = statistics.median([await cost(*small) for _ in range(3)])
        print(f"{name} take {await cost(*large) / base:.1f} times as long as a tenth of them ({base:.2f} s)")
    state = State(Config(settings=load_settings()))
    _, base, large = (otlp_cost(Receiver(state), state.store_of("local"), count) for count in (5, 20, 200))
    print(
        f"200 spans, one a request, take {large / base:.1f} times as long as a tenth of them ({base:.2f} s)"
    )
    _, base, large = map(audit_cost, (10, 3000, 30_000))
    print(f"The audit of 30,000 printed rows takes {large / base:.1f} times that of a tenth ({base:.2f} s)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["WORKINGS_HOME"] = home
        asyncio.run(main())
