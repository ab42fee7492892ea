"""Under root, the contract suite is run again in the ways that the quick tests do not reach."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

TESTS = Path(__file__).parent


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.skipif(os.geteuid() != 0, reason="the quick tests have already run as an ordinary user")
@pytest.mark.parametrize(
    ("user", "selection"),
    [(4242, ""), (0, "landlock and not environment and not survival")],
    ids=["an ordinary user", "root, with a runtime that lets landlock change user"],
)
def test_the_contract_suite_passes_as(user, selection):
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, user, user)
        os.chmod(home, 0o755)
        command = [sys.executable, TESTS / "support/as_user.py", str(user), "-m", "pytest", TESTS / "sandbox"]
        options = ["-q", "-n", "2", "-k", selection, "-p", "no:cacheprovider", "--basetemp", f"{home}/tmp"]
        options += ["-m", "not slow"]  # which leaves the two embedded back ends
        environment = {
            "HOME": home,
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        environment |= {name: os.environ[name] for name in ["PYTHONPATH"] if name in os.environ}
        ended = subprocess.run(command + options, env=environment, cwd=home, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout[-8000:] + ended.stderr
