"""A sandbox on a Ray worker beside one on this machine, in one run.

    python benchmarks/cluster.py

It starts a head and one worker in a network namespace with no route out, as the tests do. All are on this machine,
so the figures are Ray's own cost: a real network adds its round trips.
"""

import json
import os
import statistics
import sys
import time
from pathlib import Path

STARTS, TRIPS, UPLOAD_MB = 30, 300, 32


def milliseconds(work) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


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
        print(json.dumps(measure(sys.argv[2])))
        return
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
    from support.ray_cluster import ADDRESS, ray_cluster

    with ray_cluster(workers=1) as cluster:
        done = cluster.run(sys.executable, Path(__file__).resolve(), "--inside", ADDRESS, timeout=600)
    if done.returncode:
        sys.exit(done.stderr)
    for what, (here, there) in json.loads(done.stdout).items():
        print(f"{what}: {here:.1f} ms here, {there:.1f} ms through Ray: {there / here:.1f}x")


if __name__ == "__main__":
    main()
