"""Rarer ways to lose workers."""

import json
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from support.ray_cluster import ADDRESS

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive, pytest.mark.timeout(600)]


def test_a_trial_that_kills_its_worker_takes_no_other_with_it(cluster, drive):
    script = f"""
import os
from workings import Task, evaluate
def scripted(question, sandbox):
    return os._exit(1) if question == "fatal" else sandbox.run("6 * 7").value
tasks = [Task(id=name, question=name, checks=[{{"number": 42}}]) for name in ("fatal", "a", "b", "c")]
for trial in evaluate(tasks, agent=scripted, ray={ADDRESS!r}).results():
    print(trial.task, trial.status, trial.reason)
"""
    *others, fatal = drive(sys.executable, "-c", script).ended(0).out.splitlines()
    assert others == ["a passed ", "b passed ", "c passed "]
    assert fatal == "fatal error It was tried 3 times, and each time its worker was lost."


@pytest.mark.parametrize("replaced", [True, False])
def test_an_evaluation_that_loses_every_worker(cluster, drive, replaced):
    gate = Path(tempfile.mkdtemp(dir=cluster.folder))
    command = ("eval", "own_agent.py", "--agent", "own_agent.py:scripted", "--task", "wait*", "--json")
    patience = "300" if replaced else "0"
    driver = drive("workings", *command, "--ray", ADDRESS, GATE=str(gate), WORKINGS_SANDBOX_WAIT=patience)
    driver.until(lambda: len(list(gate.iterdir())) == 2)
    for name in list(cluster.workers):
        cluster.kill(name)
    (gate / "open").touch()
    if replaced:
        cluster.lax = cluster.add_worker()
        assert json.loads(driver.ended(0).out)["passed"] == 2
    else:
        assert json.loads(driver.ended(2).out)["trials"] == 0
        assert "Stopped: every worker was lost" in driver.err


def test_a_worker_that_falls_silent(cluster, drive, folder):
    script = """
import os, time
from workings import Sandbox
box = Sandbox()
box.write("file", "kept")
print(box.info.worker, flush=True)
while not os.path.exists("frozen"):
    time.sleep(0.1)
print(box.run("1", timeout=300).error.message)
print(box.read("file").decode(), box.info.worker)
"""
    driver = drive(sys.executable, "-c", script, WORKINGS_RAY=ADDRESS)
    silent = driver.until(lambda: driver.out.strip())
    for process in psutil.Process(cluster.workers[silent].pid).children(recursive=True):
        process.suspend()
    (folder / "frozen").touch()
    _, said, after = driver.ended(0).out.splitlines()
    cluster.kill(silent)
    assert f"its worker, {silent}, was lost" in said
    assert after.split() == ["kept", *cluster.workers]
