import pytest

from workings.store import open_store


@pytest.fixture
def store():
    return open_store()
