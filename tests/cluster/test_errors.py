"""What cannot work is said at once, in one line."""

import sys

import pytest
from support.ray_cluster import ADDRESS

pytestmark = pytest.mark.slow
EVALUATE = ("eval", "smoke", "--model", "reference", "--ray")
SERVE = ("serve", "--port", "0", "--ray")


def complaint(driver):
    assert driver.ended(2).out == "" and "Traceback" not in driver.err
    return driver.err.splitlines()[-1]


def test_a_cluster_with_no_worker(head, drive):
    for name in list(head.workers):
        head.kill(name)
    assert "has no worker" in complaint(drive("workings", *SERVE, ADDRESS))


def test_no_ray_and_no_cluster(drive):
    script = """
import sys
from workings import ConfigError
from workings.isolation.cluster.connection import connect
for address in ["ray://127.0.0.2:10001", "127.0.0.2:6390", "no ray"]:
    if address == "no ray":
        sys.modules["ray"], address = None, "auto"
    try:
        connect(address)
    except ConfigError as error:
        print(error)
"""
    client, closed, missing = drive(sys.executable, "-c", script).ended(0).out.splitlines()
    assert "ray:// is not supported" in client
    assert closed.startswith("No Ray cluster answers at 127.0.0.2:6390")
    assert "pip install 'workings[ray]'" in missing


def test_a_wrong_token(drive):
    assert "missing or wrong" in complaint(drive("workings", *EVALUATE, ADDRESS, RAY_AUTH_TOKEN="wrong"))


def test_a_machine_that_is_no_node(head, drive):
    elsewhere = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs none "$0" && exec "$@"',
        head.folder / "ray",
    ]
    assert "is not one of its nodes" in complaint(drive(*elsewhere, "workings", *EVALUATE, ADDRESS))


@pytest.mark.exhaustive
def test_another_version_on_the_workers(cluster, drive, folder):
    (record := folder / "workings-99.0.dist-info").mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: workings\nVersion: 99.0\n")
    said = complaint(drive("workings", *EVALUATE, ADDRESS, PYTHONPATH=str(folder)))
    assert "The worker worker-" in said and "this machine has 99.0. Install the same on both" in said


@pytest.mark.exhaustive
def test_an_evaluation_below_a_workers_floor_of_isolation(cluster, drive):
    said = complaint(drive("workings", *EVALUATE, ADDRESS, "--isolation", "landlock"))
    assert f"The worker {cluster.strict} cannot be used: The isolation landlock is weaker" in said


def test_what_cannot_be_sent(drive):
    script = f"""
import threading
from workings import ConfigError, Task, Toolbox, evaluate
lock = threading.Lock()
def task(**more):
    return Task(**dict(id="t", question="?", checks=[{{"number": 1}}]) | more)
for suite, options in [
    (task(), dict(agent="http://127.0.0.1:9")),
    (task(tools=Toolbox()), dict(model="null")),
    (task(), dict(agent=lambda question, sandbox: lock.locked())),
]:
    try:
        evaluate(suite, ray={ADDRESS!r}, **options)
    except ConfigError as error:
        print(error)
"""
    url, toolbox, lock = drive(sys.executable, "-c", script).ended(0).out.splitlines()
    assert url.startswith("An agent at a URL runs on its own machines")
    assert "Make it in the task's generator" in toolbox
    assert lock.startswith("The agent cannot be sent to the cluster") and "lock" in lock
