"""The list of traces, the overview and one trace's page, on a store of 1,000 traces and on one of 100,000.

    python benchmarks/pages.py [--traces 100000] [--requests 31]

A scripted model makes one real run with two cells. Its spans are copied under summaries that vary, spread over
90 days. Two real servers then answer the same addresses over HTTP, in turns, and the medians are compared.
"""

import argparse
import contextlib
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import httpx2
from serving import KEY
from sqlalchemy import select, true

from workings.settings import load_settings
from workings.store import open_store, schema
from workings.store.opening import open_database
from workings.trace.runs import run_of
from workings.trace.storage import load_trace
from workings.watching.shares import STEPS_A_DOUBLING, share_of

SMALL = 1000
RECORD = """
import sys
from workings import ask
from workings.models import ScriptedModel
cells = [
    "import pandas as pd\\nsales = pd.read_csv('sales.csv')\\nprint(sales.describe())",
    "print(sales.groupby('region').size())\\nprint(len(sales))",
]
replies = [{"tool_calls": [{"name": "python", "arguments": {"code": code}}]} for code in cells]
run = ask("How many sales are there?", files=[sys.argv[1]], model=ScriptedModel([*replies, "There are 24."]))
assert run.status == "answered"
"""
TOPICS = ["revenue", "churn", "margin", "returns", "headcount", "latency", "stock", "refunds"]
LISTS = {
    "The list": "",
    "A page 90% of the way down": "after={deep}",
    "Status": "status=failed",
    "Flagged": "flagged=yes",
    "Model": "model=acme:large",
    "Tag": "tag=nightly",
    "Cost, common": "min_cost=0.01&max_cost=0.05",
    "Cost, no match": "min_cost=500",
    "Time taken, top 10%": "min_seconds=27",
    "Last 7 days": "when=7d",
    "Oldest": "sort=oldest",
    "Slowest": "sort=slowest",
    "Costliest": "sort=costliest",
    "Slowest, a deep page": "sort=slowest&after={deep}",
    "Status, model and flag": "status=answered&model=acme:small&flagged=yes",
    "Last 30 days' answers, slowest": "when=30d&status=answered&sort=slowest",
    "Yesterday's failures, slowest": "when=yesterday&status=failed&sort=slowest",
    "Search, common word": "q=churn",
    "Search, a word in all": "q=region",
    "Search, 1 in 400": "q=churn+7",
    "Search, a phrase": "q=%22churn+change%22",
    "Search, no match": "q=zebra",
}


OVERVIEWS = ("time=24h", "time=7d", "time=90d", "time=7d&by=user")


def summaries(real: dict, count: int) -> list[dict]:
    chance, now, rows = random.Random(0), time.time_ns(), []
    for n in range(count):
        start, took = now - 90 * 86400 * 10**9 * (count - n) // count, int(chance.lognormvariate(2, 1) * 1e9)
        varied = {
            "id": f"{chance.getrandbits(128):032x}",
            "question": f"How did {chance.choice(TOPICS)} change by region in week {n % 52}? Plot it by month.",
            "status": chance.choices(["answered", "failed", "cancelled"], [88, 10, 2])[0],
            "model": chance.choices(["acme:small", "acme:large", "local"], [6, 3, 1])[0],
            "cost": None if chance.random() < 0.1 else chance.lognormvariate(-4, 1),
            "flagged": int(chance.random() < 0.15),
            "conversation_id": None,
        }
        rows.append(real | varied | {"start_ns": start, "end_ns": start + took, "took_ns": took})
    return rows


def fill(home: Path, count: int) -> list[str]:
    """Gives the ids, oldest first."""
    sales = Path(__file__).parents[1] / "examples" / "sales.csv"
    subprocess.run(
        [sys.executable, "-c", RECORD, sales], env=os.environ | {"WORKINGS_HOME": str(home)}, check=True
    )
    traces = schema.traces
    with open_database(home / "store").write() as connection:
        connection.exec_driver_sql("PRAGMA cache_size=-500000")
        real = dict(connection.execute(select(traces)).mappings().one())
        rows = summaries(real, count - 1)
        connection.execute(traces.insert(), rows)
        tags = [{"trace_id": row["id"], "start_ns": row["start_ns"]} for row in rows[::5]]
        connection.execute(schema.trace_tags.insert().values(owner="local", tag="nightly"), tags)
        for table, key, prefix in ((schema.spans, "trace_id", ""), (schema.blob_holders, "holder", "trace:")):
            its = select(table).where(table.c[key] == prefix + real["id"]).cte().prefix_with("MATERIALIZED")
            columns = [prefix + traces.c.id if column.name == key else column for column in its.c]
            copies = select(*columns).join_from(traces, its, true()).where(traces.c.id != real["id"])
            connection.execute(table.insert().from_select(table.c.keys(), copies.order_by(traces.c.id)))
    tally(home, real["id"], rows)
    return [row["id"] for row in rows]


def tally(home: Path, real_id: str, rows: list[dict]) -> None:
    """As the server would have, on their arrival. There is a new version each week, and 200 users."""
    store = open_store(load_settings(home=home))
    real = run_of(load_trace(store, real_id))
    code = [real.answer, *(step.code for step in real.steps)]
    for first in range(0, len(rows), 2000):
        shares = {}
        for n, row in enumerate(rows[first : first + 2000], first):
            tags = (f"user={n % 200}", "environment=prod")
            run = replace(real, revision=f"1.{n * 13 // len(rows)}", tags=tags)
            share = share_of(run, row["start_ns"], [], {})
            causes = ["flagged", "claim:unsupported"] * row["flagged"]
            took = f"took:{round(math.log2(row['took_ns'] / 1e9) * STEPS_A_DOUBLING)}"
            sums = {name: sum for name, sum in share.sums.items() if not name.startswith("took:")}
            shares[row["id"]] = replace(share, causes=causes, sums=sums | dict.fromkeys([took, *causes], 1))
        store.tallies.put(shares, store.traces.stored_times(shares))
        texts = {row["id"]: [row["question"], *code] for row in rows[first : first + 2000]}
        store.words.put(texts, store.words.stamps(texts))


@contextlib.contextmanager
def client_of(home: Path):
    words = [sys.executable, str(Path(__file__).with_name("serving.py")), "--serve"]
    environment = os.environ | {"WORKINGS_HOME": str(home)}
    with subprocess.Popen(words, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            with httpx2.Client(base_url=url, headers={"x-api-key": KEY}, timeout=60, trust_env=False) as http:
                yield http
        finally:
            server.terminate()


def timed(http: httpx2.Client, path: str) -> tuple[float, int]:
    """Milliseconds, and the rows or steps that were shown."""
    started = time.perf_counter()
    response = http.get(path)
    took = time.perf_counter() - started
    assert response.status_code == 200, response.text
    return took * 1000, response.text.count('class="asked"' if "?" in path else 'class="step"')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--traces", type=int, default=100_000)
    parser.add_argument("--requests", type=int, default=31)
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        sides = []
        for count in (SMALL, options.traces):
            home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            ids = fill(home, count)
            print(f"{count:,} traces: {(home / 'store/workings.db').stat().st_size >> 20:,} MB", flush=True)
            sides.append((stack.enter_context(client_of(home)), ids))
        paths = {"A trace": "/traces/{any}"} | {name: f"/traces?{query}" for name, query in LISTS.items()}
        paths |= {f"Overview, {query}": f"/overview?{query}" for query in OVERVIEWS}
        print(f"| Page | {SMALL:,} | {options.traces:,} | Ratio | Rows or steps |\n|---|---|---|---|---|")
        for name, path in paths.items():
            turns = [
                [
                    timed(http, path.format(any=random.choice(ids), deep=ids[len(ids) // 10]))
                    for http, ids in sides
                ]
                for _ in range(options.requests)
            ]
            few, many = (statistics.median(turn[side][0] for turn in turns) for side in (0, 1))
            shown = ", ".join(str(rows) for _, rows in turns[-1])
            print(f"| {name} | {few:.1f} ms | {many:.1f} ms | {many / few:.2f} | {shown} |", flush=True)


if __name__ == "__main__":
    main()
