"""What a comparison needs of an evaluation, from the store or from a file that `eval --json` wrote."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from workings.errors import InputError, LimitError, NotFoundError
from workings.evals.shuffling import Trials
from workings.evals.summary import summarise
from workings.store import Store

_FILE_BYTES = 128 << 20
Count = Annotated[int, Field(ge=0, le=10**9)]
Amount = Annotated[float, Field(ge=0, le=1e15)] | None


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, frozen=True, protected_namespaces=())


class Spread(_Strict):
    trials: Annotated[int, Field(ge=1, le=10**9)]
    variance: Annotated[float, Field(ge=0, le=1e30)]


class TaskRow(_Strict):
    task: str
    passed: Count
    failed: Count
    scores: dict[str, Annotated[float, Field(ge=0, le=1)]]
    tokens: Amount
    uncached_tokens: Amount
    cached_tokens: Amount
    output_tokens: Amount
    model_calls: Amount
    steps: Amount
    cost: Amount
    seconds: Amount
    spread: dict[str, Spread] = {}
    passed_trace: str | None
    failed_trace: str | None

    @property
    def scored(self) -> int:
        return self.passed + self.failed

    @property
    def success(self) -> float:
        return self.passed / self.scored

    def measure(self, name: str) -> Trials | None:
        """A mean with no spread counts as one trial."""
        if name == "success":
            return Trials(self.scored, self.success, self.success * (1 - self.success))
        if (mean := getattr(self, name, self.scores.get(name))) is None:
            return None
        spread = self.spread.get(name)
        return Trials(spread.trials, mean, spread.variance) if spread else Trials(1, mean, 0.0)


class Settings(_Strict):
    suite_hash: str
    seed: int
    revision: str | None
    repeats: int | None = None
    version: str | None = None
    started: str | None = None
    configuration: dict[str, Any] = {}


class Results(_Strict):
    id: str
    suite: str
    agent: str
    scripted: bool
    complete: bool
    trials: Count
    errors: Count
    plan: Settings
    by_task: list[TaskRow]


def load_results(store: Store, reference: str) -> Results:
    """A stored evaluation goes before a file of the same name."""
    try:
        return Results.model_validate(summarise(store, reference).to_json())
    except NotFoundError as missing:
        try:
            with Path(reference).open("rb") as file:
                content = file.read(_FILE_BYTES + 1)
        except (FileNotFoundError, ValueError):
            raise NotFoundError(f"{missing} Nor is there a file of that name.") from None
        except OSError as error:
            raise InputError(f"Cannot read {reference!r:.200}: {error.strerror or error}.") from None
    return _parse(content, f"{reference!r:.200}")


def _parse(content: bytes, name: str) -> Results:
    if len(content) > _FILE_BYTES:
        raise LimitError(f"{name} is larger than {_FILE_BYTES >> 20} MB, the limit for an evaluation's file.")
    refusal = f"{name} is not what `workings eval --json` writes"
    try:
        results = Results.model_validate(json.loads(content))  # from bytes, it finds a BOM and UTF-16
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "its top level"
        raise InputError(f"{refusal}: {place!r:.100}: {first['msg']}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{refusal}: {f'it is not JSON ({error})' if content.strip() else 'it is empty'}."
        ) from None
    if len({row.task for row in results.by_task}) < len(results.by_task):
        raise InputError(f"{refusal}: a task is in it twice.")
    return results
