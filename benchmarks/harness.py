"""The evaluation harness beside Inspect's, and its memory over many trials. Both use scripted models.

    python benchmarks/harness.py [--tasks 300] [--memory]

Each task is one cell and an answer that quotes its output. Every side is timed as a whole new process, from its
start to its stored result, and must get every task right. Inspect runs the code in its local sandbox, unisolated.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time

CODE = {
    "pandas": "import pandas as pd\nprint(pd.Series(range({n})).sum())",
    "nothing": "print(sum(range({n})))",
}


def cases(kind: str, count: int) -> list[tuple[str, int]]:
    return [(CODE[kind].format(n=n), sum(range(n))) for n in range(100, 100 + count)]


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def ours(kind: str, count: int, trials: int = 1) -> float:
    from workings import Task, evaluate

    tasks = [
        Task(id=f"t{n}", question="What is the sum?", checks=[{"number": total}], reference=[code])
        for n, (code, total) in enumerate(cases(kind, count))
    ]

    def note_memory(progress) -> None:
        if progress.done == 1000:
            print(peak_mb())

    result = evaluate(tasks, model="reference", trials=trials, _on_progress=note_memory)
    assert result.trials == count * trials and not result.errors
    return result.pass_at_1


def inspect(kind: str, count: int) -> float:
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from inspect_ai.scorer import match
    from inspect_ai.solver import generate, use_tools
    from inspect_ai.tool import python

    def reply(messages, *_):
        last = messages[-1]
        if last.role == "tool":
            output = ModelOutput.from_content("scripted", last.text.strip())
        else:
            output = ModelOutput.for_tool_call("scripted", "python", {"code": last.text})
        output.usage = ModelUsage(
            input_tokens=1, output_tokens=1, total_tokens=2
        )  # or it fetches a tokenizer
        return output

    task = inspect_ai.Task(
        dataset=[Sample(input=code, target=str(total)) for code, total in cases(kind, count)],
        solver=[use_tools(python()), generate()],
        scorer=match(numeric=True),
        sandbox="local",
    )
    (log,) = inspect_ai.eval(task, model=get_model("mockllm/model", custom_outputs=reply), display="none")
    return log.results.scores[0].metrics["accuracy"].value


def in_new_process(*words: object) -> tuple[float, list[float]]:
    """Seconds, and the harness's peak memory in MB: after 1,000 trials if it has so many, and at its end."""
    with tempfile.TemporaryDirectory() as home:
        # Inspect's tool starts a login shell, which would drop this environment from the path.
        with open(os.path.join(home, ".bash_profile"), "w") as profile:
            profile.write(f"export PATH={os.path.dirname(sys.executable)}:$PATH\n")
        private = {"HOME": home, "WORKINGS_HOME": home, "PATH": os.environ["PATH"]}
        private["WORKINGS_CACHE"] = os.environ.get("WORKINGS_CACHE", os.path.expanduser("~/.cache/workings"))
        command = [sys.executable, os.path.abspath(__file__), "--side", *map(str, words)]
        started = time.perf_counter()
        printed = subprocess.check_output(command, cwd=home, env=private, text=True)
        return time.perf_counter() - started, [float(line) for line in printed.split()[-2:]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tasks", type=int, default=300)
    parser.add_argument("--memory", action="store_true", help="compare 1,000 trials with 10,000 instead")
    parser.add_argument("--side", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        side, kind, *numbers = options.side
        assert {"ours": ours, "inspect": inspect}[side](kind, *map(int, numbers)) == 1
        print(peak_mb())
    elif options.memory:
        few, many = in_new_process("ours", "nothing", 100, 100)[1]
        print(f"Peak memory: {few:.0f} MB for 1,000 trials, {many:.0f} MB for 10,000: {many / few:.2f}x")
    else:
        for kind in CODE:
            mine, theirs = (in_new_process(side, kind, options.tasks)[0] for side in ("ours", "inspect"))
            print(f"Importing {kind}: {mine:.1f} s, Inspect {theirs:.1f} s: {theirs / mine:.1f}x", flush=True)


if __name__ == "__main__":
    main()
