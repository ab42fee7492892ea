"""Runs a task's own tests with pytest, on the files in the current folder."""

import os
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any

import pytest


def verify(source: str, question: str, answer: str) -> dict[str, str]:
    """Gives why it `failed`, or why the tests `broke`, or neither. `source` is in hexadecimal."""
    # The tests have a folder and settings of their own, so no conftest.py or pytest.ini of the agent's is read.
    folder = Path(tempfile.mkdtemp())
    (folder / "pytest.ini").write_text("[pytest]\n")
    (folder / "test_verifier.py").write_bytes(bytes.fromhex(source))
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    watcher = _Watcher(question, answer)
    options = ["-c", str(folder / "pytest.ini"), "--noconftest", "-p", "no:cacheprovider", "-q", "--tb=line"]
    status = pytest.main([*options, str(folder / "test_verifier.py")], plugins=[watcher])
    if watcher.broke:
        return {"broke": watcher.broke}
    if watcher.failures:
        more = len(watcher.failures) - 1
        return {"failed": watcher.failures[0] + (f" ({more} more failed)" if more else "")}
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        return {"broke": f"pytest ended with the status {int(status)}."}
    return {} if watcher.passed else {"broke": "The verifier ran no test."}


class _Watcher:
    def __init__(self, question: str, answer: str) -> None:
        self._question, self._answer = question, answer
        self._folder = os.getcwd()
        self.failures: list[str] = []
        self.broke = ""
        self.passed = 0

    @pytest.fixture
    def answer(self) -> str:
        return self._answer

    def pytest_collection(self) -> None:
        # Last, and only once pytest has started: tests can import the agent's modules, but none hides a library.
        sys.path.append(self._folder)

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.passed += report.when == "call" and report.passed

    def pytest_exception_interact(self, node: Any, call: Any, report: Any) -> None:
        error = call.excinfo.value
        if report.when == "collect":
            error = error.__cause__ or error
        reason = " ".join(f"{type(error).__name__}: {error}".removeprefix("AssertionError: ").split())[:300]
        if isinstance(error, pytest.FixtureLookupError):
            self.broke = f"The verifier's {node.name} needs the fixture {error.argname}, and there is none."
        elif report.when != "collect":
            self.failures.append(f"{node.name} failed: {reason}")
        elif self._is_the_agents(error):
            self.failures.append(f"The verifier could not load the agent's work: {reason}")
        else:
            self.broke = f"The verifier does not import: {reason}"

    def _is_the_agents(self, error: BaseException) -> bool:
        if isinstance(error, ModuleNotFoundError) and f"{error.name}.py" in self._question:
            return True
        places = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
        places += [str(getattr(error, name, "")) for name in ("filename", "path")]
        return isinstance(error, FileNotFoundError) or any(p.startswith(f"{self._folder}/") for p in places)
