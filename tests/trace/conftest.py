import pytest

from workings.store import open_store
from workings.trace.recorder import Recorder


@pytest.fixture
def recorder():
    return Recorder(open_store())


@pytest.fixture
def store(recorder):
    return recorder.store
