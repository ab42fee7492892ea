"""Recall of tool search on labelled queries, beside FastMCP's, in one run.

.venv/bin/python benchmarks/tool_search.py FOLDER [--embeddings] [--join N] [--no-peer]

FOLDER is one of these:

- A folder with tools.jsonl (name, description, and optionally id, source and input_schema) and queries.jsonl (query,
  and relevant: a list of ids). Choices are made on the first, third, ... queries; the others are held out.
- A checkout of https://github.com/icip-cas/LiveMCPBench (Apache-2.0): real MCP servers' tools, and whole tasks that its
  authors labelled. A label is a bare name, so any server's tool of that name counts, and one that no tool has is
  dropped. Choices are made on the first half of the tasks; the second is held out.

FastMCP is installed into a temporary environment, where this file runs again as the peer.
"""

import argparse
import asyncio
import json
import logging
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PEER = "fastmcp==4.2.10"
LIMITS = (1, 5, 10)


def read_lines(folder):
    rows, queries = (
        [json.loads(line) for line in (folder / name).read_text("utf-8-sig").split("\n") if line.strip()]
        for name in ("tools.jsonl", "queries.jsonl")
    )
    return rows, [query | {"held_out": at % 2 == 1} for at, query in enumerate(queries)]


def read_live_mcp_bench(folder):
    rows = [
        tool | {"source": source}
        for entry in json.loads((folder / "tools/LiveMCPTool/tools.json").read_bytes())
        for source, server in entry["tools"].items()
        for tool in server["tools"]
    ]
    names = {row["name"] for row in rows}
    tasks = json.loads((folder / "annotated_data/all_annotations.json").read_bytes())
    queries = []
    for at, task in enumerate(tasks):
        labels = {
            re.sub(r"^\d+\.", "", line).strip() for line in task["Annotator Metadata"]["Tools"].split("\n")
        }
        if relevant := sorted(labels & names):
            queries.append(
                {"query": task["Question"], "relevant": relevant, "held_out": 2 * at >= len(tasks)}
            )
    return rows, queries


def joined(queries, size):
    """Requests with several intents, each made of queries from one half."""
    requests = []
    for held_out in (False, True):
        half = [query for query in queries if query["held_out"] == held_out]
        random.Random(0).shuffle(half)
        for at in range(0, len(half) - size + 1, size):
            group = half[at : at + size]
            text = " ".join(query["query"] for query in group)
            relevant = [label for query in group for label in query["relevant"]]
            requests.append({"query": text, "relevant": relevant, "held_out": held_out})
    return requests


def definition(row):
    schema = row.get("input_schema") or row.get("inputSchema") or {}
    return row["name"], row.get("description") or "", row.get("source") or "", schema


def ours(rows, texts, *, embeddings):
    """The positions found for each text, the seconds to index, and the seconds for a query."""
    from workings.tools.search import Index
    from workings.tools.tool import Tool

    tools = [
        Tool(name=name, description=description, source=source, input_schema=schema, call=None)
        for name, description, source, schema in map(definition, rows)
    ]
    positions = {id(tool): at for at, tool in enumerate(tools)}
    began = time.perf_counter()
    index = Index(tools, embeddings=embeddings)
    built = time.perf_counter()
    found = [[positions[id(tool)] for tool in index.search([text], max(LIMITS))] for text in texts]
    return found, built - began, (time.perf_counter() - built) / len(texts)


async def be_the_peer():
    from fastmcp.server.transforms.search.bm25 import BM25SearchTransform
    from fastmcp.tools import Tool

    logging.disable(logging.WARNING)  # about spaces in servers' names
    rows, texts = json.load(sys.stdin)
    # As a mounted server's are named. It also keeps apart the tools of one name.
    tools = [
        Tool(name=f"{source}_{name}" if source else name, description=description, parameters=schema)
        for name, description, source, schema in map(definition, rows)
    ]
    positions = {id(tool): at for at, tool in enumerate(tools)}
    search = BM25SearchTransform(max_results=max(LIMITS))._search  # what its code mode calls
    began = time.perf_counter()
    await search(tools, "")
    built = time.perf_counter()
    found = [[positions[id(tool)] for tool in await search(tools, text)] for text in texts]
    print(json.dumps([found, built - began, (time.perf_counter() - built) / len(texts)]))


def theirs(rows, texts):
    from uv import find_uv_bin

    with tempfile.TemporaryDirectory() as folder:
        python = f"{folder}/peer/bin/python"
        subprocess.run(
            [find_uv_bin(), "venv", "-q", "--python", sys.executable, f"{folder}/peer"], check=True
        )
        subprocess.run([find_uv_bin(), "pip", "install", "-q", "--python", python, PEER], check=True)
        quiet = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_TELEMETRY_MODE": "off", "HOME": folder}
        command = [python, "-I", __file__, "--peer"]
        return json.loads(
            subprocess.check_output(command, env=quiet, input=json.dumps([rows, texts]).encode())
        )


def recalls(rows, queries, found, limit):
    labels = [row.get("id", row["name"]) for row in rows]
    return [
        len({labels[at] for at in positions[:limit]} & set(query["relevant"])) / len(set(query["relevant"]))
        for positions, query in zip(found, queries, strict=True)
    ]


def interval(differences):
    """95% for the mean, by the bootstrap."""
    draw = random.Random(0).choices
    means = [statistics.fmean(draw(differences, k=len(differences))) for _ in range(2000)]
    cuts = statistics.quantiles(means, n=40)
    return cuts[0], cuts[-1]


def report(rows, queries, results):
    held = [at for at, query in enumerate(queries) if query["held_out"]]
    print(f"{len(rows)} tools, {len(queries)} queries, {len(held)} held out")
    columns = [f"Recall@{limit}" for limit in LIMITS] + [f"@{limit}, held out" for limit in LIMITS[1:]]
    print(" " * 16 + "".join(f"{column:>14}" for column in (*columns, "index, s", "query, ms")))
    at_five = {}
    for label, (found, indexing, each) in results.items():
        overall = [recalls(rows, queries, found, limit) for limit in LIMITS]
        held_out = [[values[at] for at in held] for values in overall[1:]]
        at_five[label] = held_out[0]
        figures = "".join(f"{statistics.fmean(values):>14.3f}" for values in overall + held_out)
        print(f"{label:<16}{figures}{indexing:>14.2f}{each * 1000:>14.2f}")
    if peer := at_five.pop("FastMCP", None):
        for label, values in at_five.items():
            gains = [one - other for one, other in zip(values, peer, strict=True)]
            low, high = interval(gains)
            print(
                f"{label} less FastMCP, @5, held out: {statistics.fmean(gains):+.3f} ({low:+.3f} to {high:+.3f})"
            )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--embeddings", action="store_true", help="also measure with embeddings")
    parser.add_argument("--join", type=int, metavar="N", help="ask N unrelated queries as one")
    parser.add_argument("--no-peer", action="store_true", help="leave FastMCP out")
    options = parser.parse_args()
    read = read_live_mcp_bench if (options.folder / "annotated_data").is_dir() else read_lines
    rows, queries = read(options.folder)
    if options.join:
        queries = joined(queries, options.join)
    texts = [query["query"] for query in queries]
    results = {} if options.no_peer else {"FastMCP": theirs(rows, texts)}
    results["Words"] = ours(rows, texts, embeddings=False)
    if options.embeddings:
        results["With embeddings"] = ours(rows, texts, embeddings=True)
    report(rows, queries, results)


if __name__ == "__main__":
    asyncio.run(be_the_peer()) if sys.argv[1:] == ["--peer"] else main()
