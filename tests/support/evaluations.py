"""Stored evaluations made from given outcomes, with no agent run."""

import time
import uuid

from workings.evals.records import CheckResult, Plan, Trial
from workings.evals.stored import save_plan, save_trial
from workings.store import open_store

STATUSES = {"P": "passed", "F": "failed", "E": "error", "S": "skipped"}


def trial(task: str, number: int, mark: str, **fields) -> Trial:
    usual = {"status": STATUSES[mark], "trace_id": uuid.uuid4().hex, "steps": 2, "seconds": 1.0}
    if mark in "PF":
        usual |= {"model_calls": 3, "input_tokens": 1000, "cached_tokens": 400, "output_tokens": 50}
        usual |= {"cost": 0.01, "scores": {"correctness": float(mark == "P")}}
    if mark != "P":
        usual |= {"reason": f"{task} went wrong", "checks": (CheckResult("number", False, "12 is not 13"),)}
    return Trial(task=task, number=number, **usual | fields)


def store_evaluation(marks: dict[str, str], *, store=None, each=None, **settings) -> str:
    """`marks` has a letter for each trial of each task. `each(task, number)` gives other fields of a trial."""
    store = store or open_store()
    usual = {
        "id": uuid.uuid4().hex,
        "suite": "sums",
        "suite_hash": "abc",
        "seed": 0,
        "repeats": max(map(len, marks.values())),
        "tasks": dict.fromkeys(marks, "capability"),
        "agent": "made-up",
        "scripted": True,
        "configuration": {"model": "made-up"},
        "revision": "f00d",
        "version": "1",
        "started": time.time_ns(),
    }
    plan = Plan(**usual | settings)
    with store.traces.transaction():
        save_plan(store, plan)
        for task, letters in marks.items():
            for number, mark in enumerate(letters, 1):
                save_trial(store, plan.id, trial(task, number, mark, **(each(task, number) if each else {})))
    return plan.id
