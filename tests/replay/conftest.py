import json
import sys
from pathlib import Path

import pytest
from support.scripts import command, run_here

SALES = (
    "region,units,revenue\nNorth,4,1396.25\nSouth,12,1548.5\nWest,9,965.5\nNorth,7,2100.75\n"
    "South,3,410.0\nWest,5,720.25\nNorth,2,380.0\nSouth,8,905.5\nWest,6,515.0\nWest,1,99.0\n"
)


@pytest.fixture
def workings(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("sales.csv").write_text(SALES)
    return lambda *words: run_here(monkeypatch, capsys, [sys.executable, "-m", "workings", *words])


@pytest.fixture
def record(workings):
    """Records a run of a scripted model, and gives its trace's id."""

    def run(replies, *arguments):
        words = command("ask", replies, "What sold?", *arguments, "--json", "--no-audit-feedback")
        return json.loads(workings(*words[3:]).stdout)["trace_id"]

    return run


@pytest.fixture
def replay(workings):
    def run(*arguments):
        done = workings("replay", *arguments, "--json")
        result = json.loads(done.stdout)
        return result | {"exit": done.returncode, "by_text": {c["text"]: c for c in result["claims"]}}

    return run
