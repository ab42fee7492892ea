"""What a span costs on SQLite and on PostgreSQL, beside bare inserts of the same rows. Prints a Markdown table.

    python benchmarks/spans.py [--runs 100] [--writers 4] [--rounds 3]

A run is a root and 9 steps, each with 200 characters of code and 1,000 of output. A span is stored when it starts and
again when it ends. The peer commits the same two rows a span through the bare driver, to a copy of the table: it
redacts nothing and keeps no summary. Each writer is a process, and all have one owner. Times are medians of the rounds.

PostgreSQL is started on loopback from PATH or TEST_SERVERS, with its default durability: it syncs every commit, which
SQLite here does not.
"""

import argparse
import json
import multiprocessing
import os
import random
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psycopg

from workings.settings import Settings
from workings.store import open_store
from workings.store.schema import metadata, spans
from workings.trace import keys
from workings.trace.recorder import Recorder

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

SPANS_A_RUN = 10
COLUMNS = [column.name for column in spans.c]
KEY = "owner, trace_id, span_id"


def text(characters: int) -> str:
    return " ".join(str(random.randrange(10**9)) for _ in range(characters))[:characters]


def connect(settings: Settings):
    if settings.database_url:
        return psycopg.connect(settings.database_url, autocommit=True)
    connection = sqlite3.connect(settings.home / "store" / "workings.db", timeout=60, isolation_level=None)
    connection.execute("PRAGMA synchronous=NORMAL")
    return connection


def ours(settings: Settings):
    recorder, code, output = Recorder(open_store(settings)), text(200), text(1000)

    def run() -> None:
        with recorder.start("ask", "agent", {keys.INPUT: "What is the total?"}) as root:
            for _ in range(SPANS_A_RUN - 1):
                with root.child("python", "execution", {keys.CODE: code}) as step:
                    step.set({keys.STDOUT: output})

    return run


def bare(settings: Settings):
    """Repeats the rows of a run that `ours` stored."""
    connection, mark = connect(settings), "%s" if settings.database_url else "?"
    names = ", ".join(COLUMNS)
    one_run = f"SELECT {names} FROM spans WHERE trace_id = (SELECT min(id) FROM traces WHERE status = 'ok')"
    ended = [dict(zip(COLUMNS, row, strict=True)) for row in connection.execute(one_run)]
    versions = []
    for row in ended:
        known = {key: value for key, value in json.loads(row["attributes"]).items() if key != keys.STDOUT}
        versions += [row | {"status": "running", "end_ns": None, "attributes": json.dumps(known)}, row]
    upsert = (
        f"INSERT INTO bare ({names}) VALUES ({', '.join([mark] * len(COLUMNS))}) ON CONFLICT ({KEY}) "
        "DO UPDATE SET status = excluded.status, end_ns = excluded.end_ns, attributes = excluded.attributes"
    )

    def run() -> None:
        trace = {"trace_id": os.urandom(16).hex()}
        for row in versions:
            connection.execute(upsert, list((row | trace).values()))

    return run


def write(side, settings: Settings, runs: int, ready, times) -> None:
    run = side(settings)
    run()
    ready.wait(300)
    started = time.monotonic()
    for _ in range(runs):
        run()
    times.put((started, time.monotonic()))


def spans_a_second(side, settings: Settings, runs: int, writers: int) -> float:
    context = multiprocessing.get_context("spawn")
    ready, times = context.Barrier(writers), context.Queue()
    processes = [
        context.Process(target=write, args=(side, settings, runs, ready, times)) for _ in range(writers)
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
        assert process.exitcode == 0
    starts, ends = zip(*(times.get() for _ in processes), strict=True)
    return writers * runs * SPANS_A_RUN / (max(ends) - min(starts))


def bytes_on_disk(connection, tables) -> int:
    """With indexes, and the space that replaced rows left. The write-ahead log is not counted."""
    if isinstance(connection, sqlite3.Connection):
        query = "SELECT sum(pgsize) FROM dbstat JOIN sqlite_master USING (name) WHERE tbl_name = ?"
    else:
        query = "SELECT pg_total_relation_size(%s)"
    return sum(connection.execute(query, [table]).fetchone()[0] for table in tables)


def measure(name: str, settings: Settings, options) -> None:
    open_store(settings)
    with closing(connect(settings)) as connection:
        connection.execute("CREATE TABLE bare AS SELECT * FROM spans")
        connection.execute(f"CREATE UNIQUE INDEX bare_key ON bare ({KEY})")
        rates = {(side, writers): [] for writers in (1, options.writers) for side in (ours, bare)}
        for _ in range(options.rounds):
            for (side, writers), found in rates.items():
                found.append(spans_a_second(side, settings, options.runs, writers))
        count = options.rounds * sum({1, options.writers}) * (options.runs + 1) * SPANS_A_RUN
        figures = []
        for side, table, tables in ((ours, "spans", metadata.tables), (bare, "bare", ["bare"])):
            assert connection.execute(f"SELECT count(end_ns) FROM {table}").fetchone() == (count,)
            one, several = (statistics.median(rates[side, writers]) for writers in (1, options.writers))
            figures.append((1000 / one, bytes_on_disk(connection, tables) / count, one, several))
    ratios = [mine / theirs for mine, theirs in zip(*figures, strict=True)]
    for label, (milliseconds, *rest) in zip((name, f"{name}, bare inserts"), figures, strict=True):
        print(f"| {label} | {milliseconds:.2f} ms | {' | '.join(f'{each:,.0f}' for each in rest)} |")
    print(f"| {name}, ratio | {' | '.join(f'{each:.2f}x' for each in ratios)} |", flush=True)


def main() -> None:
    from support.postgres import postgres_server

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=100, help="by each writer in each round")
    parser.add_argument("--writers", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    os.environ["OTEL_TRACES_EXPORTER"] = "none"
    print(f"| Store | Time a span | Bytes a span | Spans a second, 1 writer | {options.writers} writers |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as home, postgres_server(durable=True) as postgres:
        measure("SQLite", Settings(home=Path(home)), options)
        measure("PostgreSQL", Settings(home=Path(home), database_url=postgres.new_database()), options)


if __name__ == "__main__":
    main()
