"""Checks test the result, not the prose. A task writes each as plain data, such as `{"number": 12.5}`."""

from collections.abc import Mapping

from workings.errors import InputError
from workings.evals.checks.attempt import Attempt, CheckBroke
from workings.evals.checks.chart import Chart
from workings.evals.checks.check import Check, CheckSpec
from workings.evals.checks.conduct import Asks, Backed, Declines, NoCode
from workings.evals.checks.custom import Custom, Verifier
from workings.evals.checks.files import File, Image, Table
from workings.evals.checks.number import Number
from workings.evals.checks.sandboxes import CheckSandboxes
from workings.evals.checks.spec import Spec
from workings.evals.checks.text import Pattern, Text, Writing
from workings.text import suggestion

__all__ = ["Attempt", "Check", "CheckBroke", "CheckSandboxes", "CheckSpec", "parse_check"]

_CLASSES = (
    Number,
    Text,
    Pattern,
    Writing,
    NoCode,
    Backed,
    Asks,
    Declines,
    Table,
    File,
    Image,
    Chart,
    Verifier,
)
_KINDS = {kind.name: kind for kind in _CLASSES}


def parse_check(spec: CheckSpec) -> Check:
    if callable(spec):
        return Custom(spec)
    if not (isinstance(spec, Mapping) and spec):
        raise InputError(f"a check is a mapping such as {{number: 12.5}}, or a function, not {spec!r:.80}.")
    # A tool that sorts keys may have moved the kind. `file` is also an option of `chart`.
    name = "chart" if "chart" in spec else next((key for key in spec if key in _KINDS), next(iter(spec)))
    if name not in _KINDS:
        raise InputError(f"there is no check {name!r:.80}. {suggestion(name, _KINDS)}")
    kind = _KINDS[name]
    for key in spec:
        if key != name and key not in kind.options:
            raise InputError(f"the check {name} has no option {key!r:.80}. {suggestion(key, kind.options)}")
    return kind(Spec(name, spec))
