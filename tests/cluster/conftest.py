"""One Ray cluster for all of these tests. Ray is never imported in pytest's own process."""

import contextlib
import os
import shutil
import sys
from pathlib import Path

import pytest
from support.ray_cluster import ray_cluster, wait_until


@pytest.fixture(scope="package")
def head():
    with ray_cluster(workers=0) as cluster:
        cluster.strict = cluster.lax = None
        yield cluster
    assert "ray" not in sys.modules


@pytest.fixture
def cluster(head):
    """With two workers. `strict` has a floor of isolation of its own, and `lax` has none."""
    if head.strict not in head.workers:
        head.strict = head.add_worker(WORKINGS_WEAKEST_ISOLATION="namespaces")
    if head.lax not in head.workers:
        head.lax = head.add_worker()
    return head


@pytest.fixture
def folder(head, request):
    """The driver's current folder, which workers cannot see. It has the files of `project/`."""
    return Path(shutil.copytree(Path(__file__).parent / "project", head.driver / request.node.name[:60]))


@pytest.fixture
def drive(head, folder):
    """Starts a command in the cluster's namespace, on this test's store."""
    started = []

    def start(*command, **env):
        started.append(Driver(head, folder / str(len(started)), command, env))
        return started[-1]

    yield start
    for driver in started:
        driver.process.kill()
        driver.process.wait()


class Driver:
    def __init__(self, cluster, stem, command, env):
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        env = {"WORKINGS_HOME": os.environ["WORKINGS_HOME"]} | env
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = cluster.start(*command, env=env, cwd=stem.parent, stdout=out, stderr=err)

    @property
    def out(self):
        return self._out.read_text()

    @property
    def err(self):
        return self._err.read_text()

    def until(self, condition):
        """Waits for something that happens while it runs."""
        found = wait_until(lambda: condition() or self.process.poll() is not None, lambda: self.err)
        assert self.process.poll() is None, self.out + self.err
        return found

    def ended(self, status):
        with contextlib.suppress(Exception):
            self.process.wait(150)
        assert self.process.returncode == status, self.out + self.err
        return self
