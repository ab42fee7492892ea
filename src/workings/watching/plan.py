"""What an owner wants done with each run: a rubric, a judge for some of them, and alerts."""

import functools
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from workings.errors import InputError
from workings.grading.rubric import SplitRubric
from workings.store import Store
from workings.text import suggestion
from workings.trace.filters import seconds_of
from workings.yaml_file import YamlFile

_KIND, _ID = "watch", "plan"
_LONGEST_WINDOW = 7 * 86_400


class Judging(BaseModel, extra="forbid", frozen=True, allow_inf_nan=False):
    model: str
    sample: Annotated[float, Field(gt=0, le=1)] = 0.1
    dollars_a_day: Annotated[float, Field(gt=0)] = 5
    runs_a_day: Annotated[int, Field(gt=0)] = 1000


def _window(value: object) -> float:
    if (seconds := seconds_of(str(value))) is None or not 0 < seconds <= _LONGEST_WINDOW:
        raise ValueError("write a time of up to 7 days, such as 30m or 2h")
    return seconds


class Alert(BaseModel, extra="forbid", frozen=True, allow_inf_nan=False):
    to: str
    finding: Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)] = ()
    """The names of rules, or `any`."""
    rate: Literal["flagged", "cautioned", "failed", "finding"] | None = None
    above: Annotated[float, Field(ge=0, lt=1)] | None = None
    window: Annotated[float, BeforeValidator(_window)] = 3600
    at_least: Annotated[int, Field(gt=0)] = 20

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.finding) == bool(self.rate) or (self.rate is None) != (self.above is None):
            raise ValueError("give it either `finding`, or `rate` with `above`")
        return self


class _Document(BaseModel, extra="forbid"):
    name: Any = None
    rules: Any = None
    judge: Judging | None = None
    alerts: Annotated[list[Alert], Field(max_length=50)] = []


@dataclass(frozen=True)
class Plan:
    text: str
    since: int
    """Runs that were stored before this raise no alert."""
    rubric: SplitRubric
    judging: Judging | None
    alerts: tuple[Alert, ...]


def set_plan(
    store: Store,
    file: YamlFile,
    folder: Path | None,
    destinations: Collection[str],
    check_model: Callable[[str], object],
) -> Plan:
    """Raises, and leaves the plan that is there, unless all of it is sound. With no folder, only our rules."""
    plan = _read(file, folder, time.time_ns())
    rules = ["any", *(rule.name for rule in plan.rubric.for_all.rules)]
    rules += (plan.rubric.judges or ["judge"]) if plan.judging else []
    for index, alert in enumerate(plan.alerts):
        if alert.to not in destinations:
            known = f"Choose from: {', '.join(destinations)}." if destinations else ""
            advice = f"The server's operator adds one with `workings webhooks add`. {known}".strip()
            raise file.error(("alerts", index, "to"), f"there is no webhook {alert.to!r:.80}. {advice}")
        for name in set(alert.finding).difference(rules):
            raise file.error(
                ("alerts", index, "finding"), f"there is no rule {name!r:.80}. {suggestion(name, rules)}"
            )
    if plan.judging:
        check_model(plan.judging.model)
    record = {"text": file.text, "name": file.name, "folder": folder and str(folder), "since": plan.since}
    with store.traces.transaction():
        store.resources.put(_KIND, _ID, record)
        store.chores.add_earlier_runs()
    return plan


def remove_plan(store: Store) -> None:
    store.resources.discard(_KIND, [_ID])


def plan_text(store: Store) -> str | None:
    record = store.resources.find(_KIND, _ID)
    return str(record["text"]) if record else None


def plan_of(store: Store) -> Plan | None:
    """Raises if it no longer loads, as when a grader's file has gone."""
    record = store.resources.find(_KIND, _ID)
    return _stored(**record) if record else None


@functools.lru_cache(maxsize=256)
def _stored(text: str, name: str, folder: str | None, since: int) -> Plan:
    return _read(YamlFile(text, name), Path(folder) if folder else None, since)


def _read(file: YamlFile, folder: Path | None, since: int) -> Plan:
    file.data = {} if file.data is None else file.data
    if not isinstance(file.data, dict):
        raise InputError(f"{file.name} must have the keys `rules`, `judge` or `alerts`.")
    try:
        document = _Document.model_validate(file.data)
    except ValidationError as error:
        first = error.errors()[0]
        key = next((part for part in reversed(first["loc"]) if isinstance(part, str)), "")
        problem = "there is no such key" if first["type"] == "extra_forbidden" else first["msg"]
        raise file.error(first["loc"], f"{key}: {problem.removeprefix('Value error, ')}.") from None
    rubric = SplitRubric(file, folder, "watch")
    if rubric.judges and not document.judge:
        raise file.error(("rules",), "a judge needs a model. Add `judge:`, with `model:` under it.")
    return Plan(file.text, since, rubric, document.judge, tuple(document.alerts))
