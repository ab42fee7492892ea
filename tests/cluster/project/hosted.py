"""Evaluates through OpenAI's SDK and a loopback server, under a rate and a cap. Prints what it saw."""

import json
import os
import socket
import sys
import time
from os import environ

from support.model_servers import ModelServer, Turn

from workings import Task, evaluate


def tell_where(attempt):
    raise AssertionError(f"{socket.gethostname()} has the key: {'OPENAI_API_KEY' in environ}")


address, rate, cap = sys.argv[1:]
times = []
os.environ["WORKINGS_MODEL"] = (
    "local:/absent.gguf"  # no worker may load the default in place of the one named
)
with ModelServer() as server:
    server.will(*[Turn("It is 42.")] * 20)
    os.environ["OPENAI_BASE_URL"] = f"{server.url}/v1"
    evaluation = evaluate(
        [Task(id=f"t{number}", question="What is it?", checks=[tell_where]) for number in range(20)],
        model="openai:gpt-4o",
        no_code=True,
        ray=address,
        concurrency=2,
        rate=float(rate),
        cost_cap=float(cap),
        _on_progress=lambda progress: times.append(time.monotonic()),
    )
seen = {
    "keys": [request.headers["authorization"] for request in server.requests],
    "seconds": times[-1] - times[0],
    "trials": [(trial.reason, trial.cost) for trial in evaluation.results()],
    "complete": evaluation.complete,
}
print(json.dumps(seen))
