"""Runs the suite `tools` in direct mode and in code mode, and prints the comparison.

    python benchmarks/tool_modes.py [--model MODEL] [--trials N] [--seed N]

The default model, `reference`, is a script: its figures show what each mode sends, not how well a model uses it.
"""

import argparse
import json
import statistics
import subprocess
import sys
from random import Random

from workings import evaluate
from workings.evals.suites.tools.world import World

MEASURES = ("tokens", "uncached_tokens", "cached_tokens", "output_tokens", "model_calls", "cost", "seconds")


def definition_sizes() -> list[int]:
    with World(Random(0)).toolbox() as tools:
        parts = [[tool.name, tool.description, tool.input_schema] for tool in tools.list()]
    return [len(json.dumps(each, separators=(",", ":"))) for each in parts]


def mean(rows: list[dict], measure: str) -> float:
    return statistics.fmean(row[measure] or 0 for row in rows)


def print_kinds(direct: list[dict], code: list[dict]) -> None:
    print(f"| Kind | Tasks | Passed | {' | '.join(MEASURES)} |\n{'|---' * (len(MEASURES) + 3)}|")
    for kind in [*dict.fromkeys(row["task"].partition(".")[0] for row in direct), ""]:
        a, b = ([row for row in rows if row["task"].startswith(kind)] for rows in (direct, code))
        cells = [
            kind or "all",
            str(len(a)),
            " → ".join(str(sum(r["passed"] for r in rows)) for rows in (a, b)),
        ]
        for measure in MEASURES:
            before, after = mean(a, measure), mean(b, measure)
            places = {"cost": 3, "seconds": 2, "model_calls": 1}.get(measure, 0)
            change = f" ({after / before - 1:+.0%})" if before else ""
            cells.append(f"{before:,.{places}f} → {after:,.{places}f}{change}")
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="reference")
    parser.add_argument("--trials", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    options = vars(parser.parse_args())
    sizes = definition_sizes()
    print(
        f"{len(sizes)} tools, {sum(sizes):,} characters, median {statistics.median(sizes):.0f}\n", flush=True
    )
    runs = [
        evaluate("tools", tool_mode=m, concurrency=1, resume=False, **options) for m in ("direct", "code")
    ]
    subprocess.run([sys.executable, "-m", "workings", "compare", *(run.id for run in runs)], check=False)
    scripted = runs[0].to_json()["scripted"]
    direct, code = (run.to_json()["by_task"] for run in runs)
    print(f"\nMeans for a task, direct → code{' (scripted)' if scripted else ''}:\n")
    print_kinds(direct, code)
    if scripted:
        rest = mean(direct, "tokens") - mean(direct, "model_calls") * sum(sizes) / 4
        change = mean(code, "tokens") / rest - 1
        print(
            f"\nIf the definitions cost direct mode nothing: {rest:,.0f} tokens, and code mode {change:+.0%}."
        )


if __name__ == "__main__":
    main()
