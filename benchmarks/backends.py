"""What each back end costs, beside the default one, in one run. It prints a Markdown table.

    workings prepare container --python .venv; workings prepare microvm
    python benchmarks/backends.py [NAME...] [--starts 5] [--live 4]

No sandbox is started ahead, so each start is paid in full. What is paid once a program, such as the template, is left
out. Memory is the proportional set size of all that serves a sandbox which has used pandas, as the host sees it.
"""

import argparse
import contextlib
import os
import statistics
import sys
import tempfile
import time

import psutil

from workings import Sandbox, WorkingsError

BACKENDS = {
    "namespaces": ("namespaces", ""),
    "landlock": ("landlock", ""),
    "runc": ("container", "runc"),
    "gvisor": ("container", "runsc"),
    "microvm": ("microvm", ""),
}
TRIVIAL = "2 + 2"
PANDAS = "import pandas as pd\nint(pd.DataFrame({'k': ['x', 'y', 'x'], 'n': [1, 2, 3]}).groupby('k').n.sum().max())"
COLUMNS = ("First result, ms", "First pandas result, ms", "Warm cell, ms", "One more live sandbox, MB")
TRIPS = 200


@contextlib.contextmanager
def answered(isolation: str, code: str):
    with Sandbox(isolation=isolation) as box:
        assert box.run(code).data == 4
        yield box


def first_result_ms(isolation: str, code: str, starts: int) -> float:
    times = []
    for _ in range(starts):
        time.sleep(0.3)  # lets the last one's tear-down finish
        began = time.perf_counter()
        with answered(isolation, code):
            times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def warm_cell_ms(box: Sandbox) -> float:
    times = []
    for _ in range(TRIPS):
        began = time.perf_counter()
        assert box.run(TRIVIAL).data == 4
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def family() -> set[psutil.Process]:
    """This process, all that it started, and their containers, which descend from Podman's monitors instead."""
    ours = {psutil.Process(), *psutil.Process().children(recursive=True)}
    words = (word for process in ours for word in process.cmdline())
    names = {word.removeprefix("--name=") for word in words if word.startswith("--name=workings-")}
    monitors = [
        each
        for each in psutil.process_iter(["name", "cmdline"])
        if each.info["name"] == "conmon" and names & set(each.info["cmdline"] or ())
    ]
    if len(monitors) != len(names):
        sys.exit("Containers are measured only on a local Podman. Set WORKINGS_CONTAINER_ENGINE=podman.")
    return ours.union(monitors, *(monitor.children(recursive=True) for monitor in monitors))


def family_mb() -> float:
    time.sleep(1)
    total = 0
    for process in family():
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 2**20


def measure(name: str, starts: int, live: int) -> tuple[str, list[float]]:
    isolation, os.environ["WORKINGS_CONTAINER_RUNTIME"] = BACKENDS[name]
    with contextlib.ExitStack() as opened:
        first = opened.enter_context(answered(isolation, PANDAS))
        figures = [first_result_ms(isolation, code, starts) for code in (TRIVIAL, PANDAS)]
        figures.append(warm_cell_ms(first))
        before = family_mb()
        for _ in range(live):
            opened.enter_context(answered(isolation, PANDAS))
        return first.info.boundary, [*figures, (family_mb() - before) / live]


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BACKENDS)}; default: all")
    parser.add_argument("--starts", type=int, default=5)
    parser.add_argument("--live", type=int, default=4)
    options = parser.parse_args()
    if unknown := set(options.names) - set(BACKENDS):
        parser.error(f"there is no back end called {min(unknown)}")
    row("Back end", *COLUMNS)
    row(*["---"] * (len(COLUMNS) + 1))
    default: list[float] = []
    for name in dict.fromkeys(["namespaces", *(options.names or BACKENDS)]):
        try:
            boundary, figures = measure(name, options.starts, options.live)
        except WorkingsError as error:
            if not default:
                raise
            print(f"{name}: {error}", file=sys.stderr)
            row(name, *["not run"] * len(COLUMNS))
            continue
        default = default or figures
        cells = (
            f"{value:,.{1 if value < 100 else 0}f} ({value / base:.1f}x)"
            for value, base in zip(figures, default, strict=True)
        )
        row(name + f": {boundary}" * bool(boundary), *cells)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"WORKINGS_HOME": home, "WORKINGS_SPARE_SANDBOXES": "0"}
        main()
