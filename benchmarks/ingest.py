"""Spans a second over OTLP, stored, audited and graded here, beside Phoenix, which only stores them.

    .venv/bin/python benchmarks/ingest.py RUN.json [--runs 1000] [--phoenix PYTHON]

RUN.json is one run's OTLP export. Its copies get new ids, five to a session, and go as protobuf in batches of about
512 spans, from four senders. The clock stops when all of them are in the database. Both servers use SQLite and their
defaults, without telemetry. Phoenix is installed into a temporary environment unless an interpreter with it is named.
"""

import argparse
import base64
import contextlib
import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from serving import KEY

PEER = ("arize-phoenix==20.26.1", "opentelemetry-sdk<1.46")  # it does not start with a later SDK
BATCH, SENDERS, WARM_UP = 512, 4, 100


def batches(record: dict, runs: int) -> tuple[list[bytes], int]:
    """And how many spans they hold."""
    text = json.dumps(record)
    spans, made, request = text.count('"spanId"'), [], ExportTraceServiceRequest()
    for number in range(runs):
        ids: dict[str, str] = {}

        def renamed(match, ids=ids):
            new = ids.setdefault(
                match[2], base64.b64encode(os.urandom(16 if match[1] == "traceId" else 8)).decode()
            )
            return f'"{match[1]}": "{new}"'

        copy = ParseDict(
            json.loads(re.sub(r'"(traceId|spanId|parentSpanId)": "([^"]+)"', renamed, text)),
            ExportTraceServiceRequest(),
        )
        own = [span for batch in copy.resource_spans for scope in batch.scope_spans for span in scope.spans]
        shift = time.time_ns() - min(span.start_time_unix_nano for span in own)
        for span in own:
            span.start_time_unix_nano += shift
            span.end_time_unix_nano += shift
            for pair in span.attributes:
                if pair.key == "session.id":
                    pair.value.string_value = f"{runs}-{number // 5}"
        request.MergeFrom(copy)
        if (number + 1) % max(1, BATCH // spans) == 0 or number == runs - 1:
            made.append(request.SerializeToString())
            request = ExportTraceServiceRequest()
    return made, spans * runs


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def started(command, variables, port):
    clean = {"PATH": os.environ["PATH"]} | variables
    with subprocess.Popen(
        command, env=clean, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        headers = {"authorization": f"Bearer {KEY}", "content-type": "application/x-protobuf"}
        try:
            with httpx2.Client(
                base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=300, trust_env=False
            ) as http:
                while process.poll() is None:
                    with contextlib.suppress(httpx2.TransportError):
                        http.get("/health")
                        break
                    time.sleep(0.2)
                yield http
        finally:
            process.terminate()


def counter(database: Path, query: str):
    def count() -> int:
        with contextlib.closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as connection:
            return connection.execute(query).fetchone()[0]

    return count


def seconds_for(http, bodies, count, expected) -> float:
    def send(body):
        while (answer := http.post("/v1/traces", content=body)).status_code == 503:  # Phoenix's queue is full
            time.sleep(0.2)
        answer.raise_for_status()

    began, before = time.perf_counter(), count()
    with ThreadPoolExecutor(SENDERS) as senders:
        list(senders.map(send, bodies))
    while count() < before + expected:
        time.sleep(0.1)
    return time.perf_counter() - began


def ours(home: Path, loads, *, grades: bool) -> float:
    variables = {"HOME": str(home), "WORKINGS_HOME": str(home), "WORKINGS_API_KEY": KEY}
    with started(
        [sys.executable, "-m", "workings", "serve", f"--port={(port := free_port())}"], variables, port
    ) as http:
        if grades:
            http.put("/api/watch", content="{}").raise_for_status()
        count = counter(home / "store" / "workings.db", "SELECT count(*) FROM tallied")
        seconds = [seconds_for(http, bodies, count, runs) for bodies, _, runs in loads][-1]
        assert http.get("/api/overview").json()["graded"] == grades * count()
    return seconds


def phoenix(home: Path, loads, python: str | None) -> float:
    if not python:
        from uv import find_uv_bin

        python = f"{home}/peer/bin/python"
        subprocess.run([find_uv_bin(), "venv", "-q", "--python", sys.executable, home / "peer"], check=True)
        subprocess.run([find_uv_bin(), "pip", "install", "-q", "--python", python, *PEER], check=True)
    settings = {
        "HOST": "127.0.0.1",
        "PORT": (port := free_port()),
        "GRPC_PORT": free_port(),
        "WORKING_DIR": home,
    }
    settings |= {"TELEMETRY_ENABLED": "false", "ALLOW_EXTERNAL_RESOURCES": "false"}
    variables = {f"PHOENIX_{name}": str(value) for name, value in settings.items()} | {"HOME": str(home)}
    with started([python, "-m", "phoenix.server.main", "serve"], variables, port) as http:
        count = counter(home / "phoenix.db", "SELECT count(*) FROM spans")
        return [seconds_for(http, bodies, count, spans) for bodies, spans, _ in loads][-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--phoenix", metavar="PYTHON")
    options = parser.parse_args()
    record = json.loads(options.file.read_text())
    loads = [(*batches(record, runs), runs) for runs in (WARM_UP, options.runs)]
    sides = {
        "Phoenix": lambda home: phoenix(home, loads, options.phoenix),
        "Here, audited": lambda home: ours(home, loads, grades=False),
        "Here, audited and graded": lambda home: ours(home, loads, grades=True),
    }
    rates = {}
    for name, measure in sides.items():
        with tempfile.TemporaryDirectory() as home:
            rates[name] = loads[-1][1] / measure(Path(home))
        print(
            f"{name:<26}{rates[name]:>8,.0f} spans a second{rates[name] / rates['Phoenix']:>7.2f}x",
            flush=True,
        )


if __name__ == "__main__":
    main()
