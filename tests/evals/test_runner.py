"""Running, stopping and resuming an evaluation, with scripted agents."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.scripts import run_here

from workings import ConfigError, InputError, Task, evaluate
from workings.evals import pacing
from workings.evals.fingerprint import suite_hash
from workings.evals.suite import Suite
from workings.models import Reply, ScriptedModel
from workings.store import open_store

TASKS = [
    Task(id=f"t{n}", question=f"Say {word}.", checks=[{"text": "yes"}])
    for n, word in enumerate(["yes", "no"])
]
SUITE = """
from workings import Task

def number(rng):
    n = rng.randrange(1000, 9999)
    return {"question": f"Double {n}.", "checks": [{"number": 2 * n}]}

tasks = [Task(id=f"t{n}", generate=number) for n in range(6)]
"""
AGENT = """
import os, signal

def scripted(question, sandbox):
    with open("calls", "a") as calls:
        calls.write("x")
    if os.environ.get("DIE") and os.path.getsize("calls") >= 11:
        os.kill(os.getpid(), signal.SIGKILL)
    n = int(question[7:-1])
    return sandbox.run(f"{n} * {2 if n % 3 else 3}").value
"""


def priced(cost):
    return ScriptedModel(lambda request: Reply(request.messages[-1].text[4:], cost=cost))


@pytest.fixture
def workings(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("suite.py").write_text(SUITE)
    Path("mine.py").write_text(AGENT)
    return lambda *words: run_here(monkeypatch, capsys, [sys.executable, "-m", "workings", *words])


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_totals(workings, monkeypatch):
    words = [
        "eval",
        "suite.py",
        "--agent",
        "mine.py:scripted",
        "--trials",
        "3",
        "--concurrency",
        "2",
        "--json",
    ]
    with monkeypatch.context() as dying:
        dying.setenv("DIE", "1")
        assert subprocess.run([sys.executable, "-m", "workings", *words]).returncode == -9
    store = open_store()
    killed = store.evaluations.find("last")["id"]
    kept, calls = sum(store.evaluations.counts(killed).values()), Path("calls").stat().st_size
    assert 8 <= kept <= 11

    done = workings(*words)
    resumed = json.loads(done.stdout)
    assert f"Going on from {kept} stored" in done.stderr and Path("calls").stat().st_size == calls + 18 - kept
    whole = json.loads(workings(*words).stdout)
    assert resumed["id"] == killed != whole["id"]
    assert (resumed["tasks"], resumed["trials"], resumed["pass_at_1"]) == (6, 18, whole["pass_at_1"])
    assert 0 < whole["pass_at_1"] < 1
    assert store.evaluations.counts(killed) == store.evaluations.counts(whole["id"])


def test_the_command_gates_on_a_rate_and_names_what_is_wrong(workings):
    words = ["eval", "suite.py", "--model", "null", "--task", "t[01]"]
    assert [workings(*words, *gate).returncode for gate in ([], ["--fail-under", "0.5"])] == [0, 1]
    for more, cause in [
        (["--task", "t9x"], "no task or category 't9x'"),
        (["--trials", "0"], "trials must be"),
        (["--agent", "mine.py:scriptd"], "Did you mean scripted?"),
        (["--resume", "last", "--seed", "5"], "these differ now: seed"),
    ]:
        done = workings(*words, *more)
        assert done.returncode == 2 and cause in done.stderr


def test_the_cap_on_cost_stops_a_run_and_a_higher_one_finishes_it():
    options = {"model": priced(0.25), "trials": 4, "concurrency": 1}
    stopped = evaluate(TASKS, cost_cap=0.7, **options)
    assert (stopped.trials, stopped.complete) == (3, False)
    assert evaluate(TASKS, cost_cap=0.7, **options).trials == 3
    finished = evaluate(TASKS, cost_cap=5, **options)
    assert (finished.id, finished.trials, finished.pass_at_1) == (stopped.id, 8, 0.5)
    assert evaluate(TASKS, model=priced(None), trials=5, cost_cap=1, concurrency=1).trials == 1


def test_resuming_by_id_tries_only_the_errors_again():
    broken = {"t0"}

    def check(attempt):
        return 1 / 0 if broken and "yes" in attempt.question else True

    tasks = [Task(id=task.id, question=task.question, checks=[check]) for task in TASKS]
    first = evaluate(tasks, model=priced(0))
    assert (first.errors, first.pass_at_1) == (1, 1)
    broken.clear()
    model = priced(0)
    again = evaluate(tasks, model=model, resume=first.id)
    assert (again.errors, again.trials, len(model.requests)) == (0, 2, 1)


async def test_requests_are_spaced_by_the_rate(monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(round(seconds))

    monkeypatch.setattr(pacing.asyncio, "sleep", sleep)
    pace = pacing.Pace(6, None)
    await asyncio.gather(*(pace.wait() for _ in range(4)))
    assert waits == [10, 20, 30]


def test_deleting_a_trace_keeps_the_score_and_takes_the_quoted_answer():
    result = evaluate(TASKS[1], model=priced(0))
    (before,) = result.results()
    open_store().deletion.delete([before.trace_id])
    (after,) = result.results()
    assert before.reason and (after.status, after.scores, after.reason) == ("failed", before.scores, "")


def test_the_hash_follows_the_content_and_not_the_order():
    changed = Task(id="t0", question="Say yes.", checks=[{"text": "no"}])
    hashes = [suite_hash(Suite("s", tuple(tasks))) for tasks in (TASKS, TASKS[::-1], [changed, TASKS[1]])]
    assert hashes[0] == hashes[1] != hashes[2]


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"checks": []}, "at least one check"),
        ({"files": {"../x": "1"}}, "not a name inside"),
        ({"files": ["absent.csv"]}, "no file absent.csv"),
        ({"faults": ["time_out"]}, "Did you mean timeout"),
        ({"faults": [{"corrupt_file": "x"}]}, "one of the task's files"),
        ({"reference": [{"answer": "a"}, "1"]}, "must be the last"),
    ],
)
def test_a_task_that_is_not_valid_says_why(parts, cause):
    with pytest.raises(InputError, match=cause):
        Task(**{"id": "t", "question": "?", "checks": [{"number": 1}]} | parts)


def test_an_agent_that_cannot_be_called_is_refused_before_any_trial():
    with pytest.raises(ConfigError, match="the question and a sandbox"):
        evaluate(TASKS, agent=lambda question: "")


def test_an_unknown_model_is_told_the_ones_that_only_evaluations_have():
    with pytest.raises(ConfigError, match=r"Unknown model 'refrence'.*openai:NAME.*reference and null"):
        evaluate(TASKS, model="refrence")
