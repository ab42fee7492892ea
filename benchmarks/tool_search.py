"""Recall of tool search on labelled queries.

.venv/bin/python benchmarks/tool_search.py FOLDER [--embeddings]

FOLDER has tools.jsonl (name, description, and optionally id, source and input_schema) and queries.jsonl (query, and
relevant: a list of ids). Choices are made on the first, third, ... queries; the others are held out.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

from workings.tools.search import Index
from workings.tools.tool import Tool


def read(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8-sig").split("\n") if line.strip()]


def as_tool(row):
    return Tool(
        name=row["name"],
        description=row.get("description") or "",
        source=row.get("source") or "",
        input_schema=row.get("input_schema") or row.get("inputSchema") or {},
        call=None,
    )


def recall(rankings, queries, limit):
    return statistics.mean(
        len(set(ranking[:limit]) & set(query["relevant"])) / len(set(query["relevant"]))
        for ranking, query in zip(rankings, queries, strict=True)
    )


def measure(rows, queries, embeddings):
    tools = [as_tool(row) for row in rows]
    labels = {id(tool): row.get("id", row["name"]) for tool, row in zip(tools, rows, strict=True)}
    began = time.perf_counter()
    index = Index(tools, embeddings=embeddings)
    built = time.perf_counter()
    rankings = [[labels[id(tool)] for tool in index.search([query["query"]], 10)] for query in queries]
    each = (time.perf_counter() - built) / len(queries)
    recalls = [recall(rankings, queries, limit) for limit in (1, 5, 10)]
    recalls.append(recall(rankings[1::2], queries[1::2], 5))
    label = "With embeddings" if embeddings else "BM25"
    figures = "".join(f"{value:>14.3f}" for value in recalls)
    print(f"{label:<16}{figures}{built - began:>14.2f}{each * 1000:>14.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--embeddings", action="store_true", help="also measure with embeddings")
    options = parser.parse_args()
    rows, queries = read(options.folder / "tools.jsonl"), read(options.folder / "queries.jsonl")
    print(f"{len(rows)} tools, {len(queries)} queries")
    columns = ("Recall@1", "Recall@5", "Recall@10", "@5, held out", "index, s", "query, ms")
    print(" " * 16 + "".join(f"{column:>14}" for column in columns))
    measure(rows, queries, embeddings=False)
    if options.embeddings:
        measure(rows, queries, embeddings=True)


if __name__ == "__main__":
    main()
