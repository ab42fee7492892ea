"""Plans and trials to and from the store's rows."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from workings.errors import InputError, NotFoundError
from workings.evals.records import CheckResult, Plan, Trial
from workings.store import Store
from workings.trace.cleaning import redactor_for


def save_plan(store: Store, plan: Plan, identity: str = "") -> None:
    """`identity` is the same for plans that differ only in their id and time."""
    row = {name: getattr(plan, name) for name in ("id", "suite", "agent", "revision")}
    store.evaluations.add(
        row | {"identity": identity, "start_ns": plan.started, "plan": json.dumps(asdict(plan))}
    )


def load_plan(store: Store, reference: str) -> Plan:
    """The evaluation named by its id, the start of its id, or `last`."""
    return Plan(**json.loads(store.evaluations.find(reference)["plan"]))


def list_plans(store: Store, limit: int = 20) -> list[Plan]:
    """Newest first."""
    return [Plan(**json.loads(row["plan"])) for row in store.evaluations.list(limit=limit)]


def save_trial(store: Store, evaluation_id: str, trial: Trial) -> None:
    """A trial that has passed or failed is never replaced."""
    row, redact = asdict(trial), redactor_for(store).redact
    checks = [check | {"message": redact(check["message"])} for check in row.pop("checks")]
    notes = {"reason": redact(row.pop("reason")), "checks": json.dumps(checks)}
    row |= {"scores": json.dumps(row["scores"]), "trace": row.pop("trace_id")}
    store.evaluations.save_trial(evaluation_id, row, notes)


def trials_of(store: Store, evaluation_id: str, task: str | None = None) -> Iterator[Trial]:
    """By task id and number, read a page at a time."""
    for row in store.evaluations.trials(evaluation_id, task):
        checks = tuple(CheckResult(**check) for check in json.loads(row.pop("checks") or "[]"))
        read = {"scores": json.loads(row.pop("scores")), "trace_id": row.pop("trace"), "checks": checks}
        row["reason"] = row["reason"] or ""
        yield Trial(**row | read)


def trial_of_trace(store: Store, trace_id: str) -> tuple[Plan, Trial] | None:
    """None for a run that is no trial of a stored evaluation."""
    tags = dict(tag.split("=", 1) for tag in store.traces.summary(trace_id).tags if "=" in tag)
    try:
        plan = load_plan(store, tags.get("eval", ""))
    except (NotFoundError, InputError):
        return None
    task = tags.get("task")
    trials = trials_of(store, plan.id, task if task in plan.tasks else None)  # a tag cuts a long id short
    return next(((plan, trial) for trial in trials if trial.trace_id == trace_id), None)
