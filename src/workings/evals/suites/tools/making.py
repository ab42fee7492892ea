"""How a task with tools is written: a function of a new world that gives a question, checks and references."""

import functools
import json
import math
import textwrap
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from random import Random
from typing import Any

from workings.agent import Budget
from workings.evals.checks import Attempt, CheckSpec
from workings.evals.suites.making import Parts
from workings.evals.suites.tools.world import PAGE, Record, World
from workings.evals.task import Task

Step = str | dict[str, Any]

_BUDGET = Budget(steps=40)  # room for one call a turn


def task(kind: str) -> Callable[[Callable[[Random, World], Parts]], Task]:
    """Its id is `kind.function`, and its category is the kind."""

    def made(write: Callable[[Random, World], Parts]) -> Task:
        @functools.wraps(write)
        def generate(rng: Random) -> Parts:
            world = World(rng)
            return {**write(rng, world), "tools": world.toolbox()}

        return Task(id=f"{kind}.{write.__name__}", category=kind, generate=generate, budget=_BUDGET)

    return made


def parts(
    question: str, *, checks: Sequence[CheckSpec], code: Sequence[Step], direct: Sequence[Step]
) -> Parts:
    steps = [textwrap.dedent(step).strip() if isinstance(step, str) else step for step in code]
    return {"question": question, "checks": checks, "reference": {"code": steps, "direct": list(direct)}}


def call(tool: str, /, **arguments: Any) -> dict[str, Any]:
    return {"call": tool, "arguments": arguments}


def pages(world: World, name: str, /, **equal: Any) -> list[Step]:
    """The direct calls that read a whole list."""
    count = max(1, math.ceil(len(world.rows(name, **equal)) / PAGE))
    return [call(f"list_{name}", **equal, **({"page": n} if n > 1 else {})) for n in range(1, count + 1)]


def summed(label: str, values: Iterable[float]) -> str:
    """A careful model copies the figures into Python, and does not add them up in its head."""
    return f'values = {json.dumps(list(values))}\nprint("{label}:", round(sum(values), 2))'


def wrote(
    world: World, what: str, key: Callable[[Record], Hashable], wanted: Iterable[Hashable]
) -> CheckSpec:
    """Passes if the world had these writes, each once, and no other."""
    expected = Counter((what, each) for each in wanted)

    def each_write_once(attempt: Attempt) -> None:
        made = Counter((done, key(record) if done == what else record["id"]) for done, record in world.writes)
        if made != expected:
            missing, extra = list((expected - made).elements()), list((made - expected).elements())
            raise AssertionError(
                f"{len(missing)} missing and {len(extra)} unwanted: {[*extra, *missing][:3]}"
            )

    return each_write_once


def marked(rng: Random, world: World, name: str, count: int, status: str, otherwise: str) -> list[Record]:
    """Leaves just so many records with this status."""
    for row in world.rows(name, status=status):
        row["status"] = otherwise
    for row in rng.sample(world.rows(name), count):
        row["status"] = status
    return world.rows(name, status=status)
