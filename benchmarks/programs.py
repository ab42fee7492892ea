"""Runs recorded model-written programs, each in a new sandbox, and compares their results with the record.

    .venv/bin/python benchmarks/programs.py FILE [--isolation NAME]

FILE is JSON Lines as Program-of-Thoughts (TIGER-AI-Lab, MIT) publishes it: `generated` holds the program, which leaves
its result in `ans`; `executed` is the recorded result, and `answer` the right one.
"""

import argparse
import asyncio
import json
import math
import sys
import time
from pathlib import Path

from workings import AsyncSandbox

# A result may be a solver's list or mapping; its first value counts.
RESULT = """
ans = next(iter(ans.values())) if isinstance(ans, dict) else ans
float(ans[0] if isinstance(ans, list | tuple) else ans)
"""


def same(one, other):
    return one is other if None in (one, other) else math.isclose(one, other, rel_tol=1e-9)


def is_right(result, answer):
    """At the precision that the answer is written with."""
    return result is not None and round(result, len(str(answer).partition(".")[2])) == answer


async def main(path, isolation):
    records = [json.loads(line) for line in path.read_text().splitlines()]
    results, turns = {}, asyncio.Semaphore(4)

    async def run(number, record):
        async with turns, AsyncSandbox(isolation=isolation) as box:
            cell = await box.run(record["generated"][0])
            results[number] = await box.run(RESULT) if cell.ok else cell
        print(f"{len(results)} of {len(records)}", end="\r", file=sys.stderr)

    began = time.perf_counter()
    await asyncio.gather(*(run(number, record) for number, record in enumerate(records)))
    pairs = [(results[number], record) for number, record in enumerate(records)]
    print(f"{len(records):,} programs in {time.perf_counter() - began:.0f} s")
    print(f"Same result as recorded: {sum(same(cell.data, record['executed']) for cell, record in pairs):,}")
    print(f"Right here: {sum(is_right(cell.data, record['answer']) for cell, record in pairs)}")
    print(
        f"Right in the record: {sum(is_right(record['executed'], record['answer']) for _, record in pairs)}"
    )
    for line, (cell, record) in enumerate(pairs, start=1):
        if not same(cell.data, record["executed"]):
            print(
                f"  line {line}: recorded {record['executed']}, here {cell.error.name if cell.error else cell.data}"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--isolation", default="auto")
    options = parser.parse_args()
    asyncio.run(main(options.file, options.isolation))
