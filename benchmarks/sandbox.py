"""Our sandbox beside a Jupyter kernel, which has no isolation, in one run.

.venv/bin/python benchmarks/sandbox.py
"""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
import unittest.mock
from pathlib import Path

import psutil
from jupyter_client.manager import KernelManager

from workings import Sandbox

PANDAS_CELL = (
    "import pandas as pd\n"
    "int(pd.DataFrame({'key': ['x', 'y', 'x'], 'n': [1, 2, 3]}).groupby('key').n.sum().max())"
)
FIRST_CELL = "import scipy.stats, matplotlib.pyplot\n" + PANDAS_CELL
STARTS, TRIPS, LIVE = 9, 500, 8


class Ours:
    def __init__(self, **options):
        self.box = Sandbox(**options)

    def run(self, code):
        return self.box.run(code).value

    def close(self):
        self.box.close()


class Unpooled(Ours):
    def __init__(self):
        with unittest.mock.patch.dict(os.environ, WORKINGS_SPARE_SANDBOXES="0"):
            super().__init__()


class Jupyter:
    def __init__(self):
        self.manager = KernelManager()
        self.manager.start_kernel(stderr=subprocess.DEVNULL)
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(timeout=60)

    def run(self, code):
        results = []
        self.client.execute_interactive(code, output_hook=lambda message: results.append(message["content"]))
        return next(result["data"]["text/plain"] for result in results if "data" in result)

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)


def started(kind, cell=FIRST_CELL, **options):
    session = kind(**options)
    assert session.run(cell) == "4"
    return session


def first_result_ms(kind, cell=FIRST_CELL, starts=STARTS):
    times = []
    for _ in range(starts):
        time.sleep(0.3)  # lets the last one's tear-down, and any forking ahead, finish
        began = time.perf_counter()
        with contextlib.closing(started(kind, cell)):
            times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def round_trip_ms(kind, **options):
    times = []
    with contextlib.closing(started(kind, **options)) as session:
        for _ in range(TRIPS):
            began = time.perf_counter()
            assert session.run("1 + 1") == "2"
            times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def family_mb():
    """The proportional set size of this process and all that it has started."""
    time.sleep(0.5)  # the spares are refilled, so they count equally before and after
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(process.memory_full_info().pss for process in family) / 2**20


def one_more_mb(kind, cell):
    with contextlib.ExitStack() as live:
        live.callback(started(kind, cell).close)
        before = family_mb()
        for _ in range(LIVE):
            live.callback(started(kind, cell).close)
        return (family_mb() - before) / LIVE


def command_ms(*command):
    times = []
    for _ in range(STARTS):
        began = time.perf_counter()
        assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "4\n"
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def sustained_ms(kind, cycles):
    began = time.perf_counter()
    for _ in range(cycles):
        started(kind).close()
    return (time.perf_counter() - began) / cycles * 1000


def report(label, ours, theirs):
    print(f"{label:<52}{ours:>10.2f}{theirs:>10.2f}{theirs / ours:>8.1f}x", flush=True)


def main():
    print(f"Template start, once a program: {first_result_ms(Ours, starts=1):.0f} ms\n")
    print(f"{'Medians':<52}{'workings':>10}{'Jupyter':>10}{'ratio':>9}")
    for label, cell in (("with scipy.stats and pyplot", FIRST_CELL), ("pandas alone", PANDAS_CELL)):
        jupyter_start = first_result_ms(Jupyter, cell)
        report(f"First result, {label}, ms", first_result_ms(Unpooled, cell), jupyter_start)
        report("  the same, forked ahead", first_result_ms(Ours, cell), jupyter_start)
        report("  one more live sandbox, MB", one_more_mb(Ours, cell), one_more_mb(Jupyter, cell))
    report("Create, run and close, sustained, ms", sustained_ms(Unpooled, 200), sustained_ms(Jupyter, 5))
    jupyter_trip = round_trip_ms(Jupyter)
    report("Trivial cell, round trip, ms", round_trip_ms(Ours), jupyter_trip)
    report("  the same with its span stored", round_trip_ms(Ours, trace=True), jupyter_trip)
    script = Path(os.environ["WORKINGS_HOME"], "script.py")
    script.write_text(PANDAS_CELL.replace("\nint(", "\nprint("))
    ours, plain = (
        command_ms(sys.executable, "-m", "workings", "exec", script),
        command_ms(sys.executable, script),
    )
    print(f"\nCold `workings exec`: {ours:.0f} ms, {ours / plain:.2f} times plain Python's {plain:.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["WORKINGS_HOME"] = home
        main()
