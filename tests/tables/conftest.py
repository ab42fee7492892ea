import tempfile

import pytest

from workings.guest.tables import load_table


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def load(save):
    return lambda content, name="table.csv", **options: load_table(save(content, name), quiet=True, **options)


@pytest.fixture
def private_defaults(monkeypatch, tmp_path):
    """set_defaults keeps its files in the temporary folder, which in a sandbox is private."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
