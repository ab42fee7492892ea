"""The contract suite: every test that takes `box`, `sandbox` or `isolation` runs against every back end."""

import contextlib

import pytest

from workings import Limits, Sandbox
from workings.isolation.placement import FORKING

BACKENDS = (*FORKING, "runc", "gvisor", "microvm")


def pytest_generate_tests(metafunc):
    if "backend" not in metafunc.fixturenames:
        return
    test = metafunc.definition
    only, also = (test.get_closest_marker(name) for name in ("only_on", "in_ci_on"))
    in_ci = (*FORKING, *(also.args if also else ()))
    choices = [
        pytest.param(
            name,
            marks=[pytest.mark.fallback] * (name != BACKENDS[0])
            + [pytest.mark.exhaustive] * (name not in in_ci),
        )
        for name in (only.args if only else BACKENDS)
    ]
    metafunc.parametrize("backend", choices, indirect=True)


@pytest.fixture
def sandbox(isolation):
    """Makes sandboxes with the given limits, and closes them."""
    with contextlib.ExitStack() as opened:
        yield lambda **limits: opened.enter_context(Sandbox(isolation=isolation, limits=Limits(**limits)))


@pytest.fixture
def box(sandbox):
    return sandbox()
