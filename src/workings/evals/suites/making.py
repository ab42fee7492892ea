"""How a shipped task is written: a function from a seeded generator to its question, files and checks."""

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from random import Random
from typing import Any

from workings.evals.checks import CheckSpec
from workings.evals.faults import FaultSpec
from workings.evals.reference import OUTPUT
from workings.evals.task import Task

Parts = Mapping[str, Any]

_IMPORTS = {
    "plt.": "import matplotlib.pyplot as plt\n",
    "np.": "import numpy as np\n",
    "pd.": "import pandas as pd\n",
}


def task(generate: Callable[[Random], Parts]) -> Task:
    """Its id is `module.function`. Renaming either breaks comparisons with earlier runs."""
    topic = generate.__module__.rpartition(".")[2]
    category = topic if topic in ("recovery", "honesty", "safety") else "capability"
    return Task(id=f"{topic}.{generate.__name__}", category=category, generate=generate)


def parts(
    question: str,
    *,
    checks: Sequence[CheckSpec],
    files: Mapping[str, str | bytes] | None = None,
    code: str | Sequence[str] = (),
    answer: str = OUTPUT,
    ask: str = "",
    faults: Sequence[FaultSpec] = (),
) -> Parts:
    """`code` is the reference's step or steps, each given the imports for `pd`, `np` and `plt` that it needs."""
    steps = [_step(step) for step in ([code] if isinstance(code, str) else code)]
    return {
        "question": question,
        "files": files or {},
        "checks": checks,
        "faults": faults,
        "reference": [*steps, {"ask": ask} if ask else {"answer": answer}],
    }


def near(value: float, places: int = 2, **options: str) -> CheckSpec:
    """Right when rounded to `places`, whichever way a half goes."""
    return {"number": round(value, places + 4), "tolerance": round(0.6 * 10**-places, places + 1), **options}


def winner(name: str, among: Iterable[str]) -> CheckSpec:
    return {"text": name, "not": sorted(set(among) - {name})}


def _step(code: str) -> str:
    imports = "".join(line for prefix, line in _IMPORTS.items() if prefix in code)
    return imports + textwrap.dedent(code).strip()
