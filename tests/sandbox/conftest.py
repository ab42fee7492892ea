"""The contract suite: every test that takes `box` or `sandbox` runs against every back end."""

import contextlib

import pytest

from workings import Limits, Sandbox
from workings.isolation.placement import FORKING as BACKENDS


@pytest.fixture(
    params=[BACKENDS[0], *(pytest.param(name, marks=pytest.mark.fallback) for name in BACKENDS[1:])]
)
def isolation(request):
    return request.param


@pytest.fixture
def sandbox(isolation):
    """Makes sandboxes with the given limits, and closes them."""
    with contextlib.ExitStack() as opened:
        yield lambda **limits: opened.enter_context(Sandbox(isolation=isolation, limits=Limits(**limits)))


@pytest.fixture
def box(sandbox):
    return sandbox()
