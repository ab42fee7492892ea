"""The checks that a task's author writes as code."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any

from workings.evals.checks.check import Attempt, Bench, Check, CheckBroke
from workings.evals.checks.spec import Spec, bytes_of


class Custom(Check):
    name = "function"

    def __init__(self, function: Callable[[Attempt], Any]) -> None:
        self._function = function
        self._title = f"The check {getattr(function, '__name__', type(function).__name__)}"

    async def _problem(self, attempt: Attempt, bench: Bench) -> str | None:
        try:
            # In a thread, so that a slow one holds up no other trial.
            verdict = await asyncio.to_thread(self._function, attempt)
            if inspect.isawaitable(verdict):
                verdict = await verdict
            if isinstance(verdict, str):
                raise TypeError("it must return True, False or nothing, and returned text")
            return None if verdict is None or verdict else f"{self._title} returned {verdict!r:.80}."
        except AssertionError as error:
            return f"{self._title} failed: {' '.join(str(error).split())[:300] or 'an assertion is false.'}"
        except (Exception, SystemExit) as error:
            raise CheckBroke(f"{self._title} raised {type(error).__name__}: {error}") from error


class Verifier(Check):
    name = "verifier"

    def __init__(self, spec: Spec) -> None:
        self._source = spec.content("verifier") or b""

    async def _problem(self, attempt: Attempt, bench: Bench) -> str | None:
        box = await bench.own_box()
        source = bytes_of(self._source).hex()
        cell = await box.call("checking.verifying.verify", source, attempt.question, attempt.answer)
        if cell.ok and isinstance(cell.data, dict):
            if broke := cell.data.get("broke"):
                raise CheckBroke(str(broke))
            return str(cell.data["failed"]) if cell.data.get("failed") else None
        reason = f"The verifier did not finish: {cell.error.message if cell.error else 'it gave no verdict.'}"
        # The tests may have run the agent's program, and an endless loop must not take a trial out of the rate.
        if cell.status != "error" and any(name.endswith((".py", ".sh")) for name in attempt.files):
            return reason
        raise CheckBroke(reason)
