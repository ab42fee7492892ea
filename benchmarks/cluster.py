"""A sandbox on a Ray worker beside one on this machine, in one run.

    python benchmarks/cluster.py

It starts a head and one worker in a network namespace with no route out, as the tests do. All are on this machine,
so the figures are Ray's own cost: a real network adds its round trips.
"""

import asyncio
import json
import os
import statistics
import sys
import time
from pathlib import Path

import psutil

STARTS, TRIPS, UPLOAD_MB, LIVE, ROUNDS = 30, 300, 32, 300, 10
CROWD = (
    "The driver's processor, ms a start",
    "The driver's processor, ms a cell",
    "The driver's memory, kB a sandbox",
)


def milliseconds(work) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


async def crowd(where: str) -> tuple[float, float, float]:
    """What many sandboxes cost this program itself: processor ms a start and a cell, and kB each."""
    from workings import AsyncSandbox

    os.environ["WORKINGS_RAY"] = where
    boxes, memory, began = [], psutil.Process().memory_info().rss, time.process_time()
    for _ in range(LIVE):
        boxes.append(AsyncSandbox())
        await boxes[-1].start()
    started = time.process_time()
    for _ in range(ROUNDS):
        assert {cell.data for cell in await asyncio.gather(*(box.run("6 * 7") for box in boxes))} == {42}
    ended, grown = time.process_time(), psutil.Process().memory_info().rss - memory
    await asyncio.gather(*(box.close() for box in boxes))
    return (started - began) * 1000 / LIVE, (ended - started) * 1000 / LIVE / ROUNDS, grown / 1024 / LIVE


def measure_crowd(address: str, where: str) -> list[float]:
    from workings import Sandbox

    for os.environ["WORKINGS_RAY"] in (address, where):  # so that imports and joining are not counted
        Sandbox().run("1")
    return list(asyncio.run(crowd(where)))


def measure(address: str) -> dict[str, list[float]]:
    """Medians for this machine and for the worker. The two take turns, so that they meet the same load."""
    from workings import Sandbox

    def started(where: str) -> Sandbox:
        os.environ["WORKINGS_RAY"] = where
        box = Sandbox()
        assert box.run("6 * 7").value == "42" and bool(box.info.worker) == bool(where)
        return box

    def start(where: str) -> float:
        time.sleep(0.1)  # for the spare sandboxes to be replaced
        boxes = []
        taken = milliseconds(lambda: boxes.append(started(where)))
        boxes[0].close()
        return taken

    def medians(sample, count: int) -> list[float]:
        rounds = [(sample(""), sample(address)) for _ in range(count)]
        return [statistics.median(side) for side in zip(*rounds, strict=True)]

    warm, data = {where: started(where) for where in ("", address)}, os.urandom(UPLOAD_MB << 20)
    return {
        "A warm cell": medians(lambda where: milliseconds(lambda: warm[where].run("1")), TRIPS),
        "A start and a first cell": medians(start, STARTS),
        f"Writing {UPLOAD_MB} MB": medians(
            lambda where: milliseconds(lambda: warm[where].write("a", data)), 5
        ),
    }


def main() -> None:
    if sys.argv[1:2] == ["--inside"]:
        print(json.dumps(measure_crowd(*sys.argv[2:]) if sys.argv[3:] else measure(sys.argv[2])))
        return
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
    from support.ray_cluster import ADDRESS, ray_cluster

    with ray_cluster(workers=1) as cluster:

        def inside(*more: str):
            done = cluster.run(
                sys.executable, Path(__file__).resolve(), "--inside", ADDRESS, *more, timeout=600
            )
            return sys.exit(done.stderr) if done.returncode else json.loads(done.stdout)

        figures = {f"{what}, ms": pair for what, pair in inside().items()}
        figures |= zip(CROWD, zip(inside(""), inside(ADDRESS), strict=True), strict=True)
    for what, (here, there) in figures.items():
        print(f"{what}: {here:.2f} here, {there:.2f} through Ray: {there / here:.1f}x")


if __name__ == "__main__":
    main()
