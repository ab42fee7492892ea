"""What the commands say when something is missing or misnamed."""

import socket
import sys

import pytest
from support.scripts import run_here

from workings import Sandbox
from workings.sandbox.profile import failure_of


@pytest.fixture
def workings(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: run_here(monkeypatch, capsys, [sys.executable, "-m", "workings", *arguments])


def test_a_shipped_suite_warns_of_missing_data_libraries(workings, monkeypatch):
    words = ("eval", "smoke", "--model", "null", "--task", "absent")
    assert "'data' extra" not in workings(*words).stderr
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert "'data' extra" in workings(*words).stderr


def test_a_missing_library_is_explained_to_the_user_and_not_to_a_model():
    with Sandbox() as box:
        said = failure_of(box.run("import absent"))
    assert said == "No module named 'absent'. Install the data libraries: pip install 'workings[data]'."


@pytest.mark.slow
def test_serve_names_the_flag_that_is_at_fault(workings):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = workings("serve", "--port", str(taken.getsockname()[1]))
    assert busy.returncode == 2 and "in use. Try another --port." in busy.stderr
    assert "Try another --host." in workings("serve", "--host", "fe80::1", "--port", "0").stderr
