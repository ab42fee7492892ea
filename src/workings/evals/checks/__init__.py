"""Checks test the result, not the prose. A task writes each as plain data, such as `{"number": 12.5}`."""

from workings.evals.checks.check import Attempt, Bench, Check, CheckBroke, CheckSpec

__all__ = ["Attempt", "Bench", "Check", "CheckBroke", "CheckSpec", "parse_check"]


def parse_check(spec: CheckSpec) -> Check:
    raise NotImplementedError
