"""Schemathesis makes requests, valid and not, for every route in the OpenAPI description."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.serving import serving

from workings.models import ScriptedModel


@pytest.mark.slow
def test_no_request_gives_a_server_error(tmp_path):
    with serving(model=ScriptedModel(lambda request: "Done."), sandboxes=2) as server:
        command = [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/api/openapi.json"),
            *("--header", f"Authorization: Bearer {server.key}", "--checks", "not_a_server_error"),
            *("--seed", "7", "--phases", "fuzzing", "--mode", "all", "--max-examples", "10"),
            *("--no-shrink", "--generation-database", "none", "--suppress-health-check", "all", "--no-color"),
        ]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) generated", done.stdout)[1]) > 100
