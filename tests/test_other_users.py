"""Under root, the contract suite is run again in the ways that the quick tests do not reach."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
ORDINARY_USER = 4242
ON_LANDLOCK = "landlock and not environment and not survival"
# The guards that rest on who the user is.
GUARDS = "test_hostile or test_files"


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.skipif(os.geteuid() != 0, reason="the quick tests have already run as an ordinary user")
@pytest.mark.parametrize(
    ("user", "selection"),
    [
        pytest.param(ORDINARY_USER, GUARDS, id="an ordinary user"),
        pytest.param(
            ORDINARY_USER, f"not ({GUARDS})", id="an ordinary user, rest", marks=pytest.mark.exhaustive
        ),
        # With a runtime that others can read, which lets landlock change user.
        pytest.param(0, f"{ON_LANDLOCK} and ({GUARDS})", id="root"),
        pytest.param(0, f"{ON_LANDLOCK} and not ({GUARDS})", id="root, rest", marks=pytest.mark.exhaustive),
    ],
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
