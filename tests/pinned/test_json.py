"""Each command's `--json` and exit status, on the release's store."""

import json
import re
import shlex
from pathlib import Path

import pytest
from support.pinned import RUNS, WRITTEN, as_text, check_snapshot
from support.public import python, scripted, workings

pytestmark = pytest.mark.usefixtures("released_store")

IDS = RUNS | WRITTEN["evaluations"]
EVERY_RUN = " ".join(f"<{name}>" for name in RUNS)
SHOWN = ("chart", "flagged", "gave_up", "paused", "after_approval", "exec_shell", "imported_crashed")
VIEWS = {
    "traces": "trace_id",
    "steps": "trace_id, step",
    "claims": "trace_id, number",
    "artifacts": "trace_id, span_id, name, role",
    "findings": "flag_id",
    "reviews": "flag_id",
    "evaluations": "started_at",
    "trials": "evaluation_id, task",
}

# These only read, so every id and time is pinned too.
READING = {
    "traces": "traces --limit 100",
    "traces_failed": "traces --status failed",
    "traces_flagged": "traces --flagged",
    **{f"show_{name}": f"show <{name}>" for name in SHOWN},
    "audit": f"audit {EVERY_RUN}",
    "audit_files": "audit transcripts.jsonl chat.json",
    "grade": f"grade {EVERY_RUN}",
    "review": "review --all",
    "chat_list": "chat --list",
    "evaluations": "evaluations",
    "evaluation": "evaluations <null>",
    "compare": "compare <reference> <null>",
    "compare_traces": "compare tag:monthly tag:elsewhere",
    "sql_views": "sql --views",
    **{f"sql_{view}": f"sql 'SELECT * FROM {view} ORDER BY {order}'" for view, order in VIEWS.items()},
    "export": "export <chart> --out run.ipynb",
    "import": "import transcripts.jsonl chat.json",
    "delete": "delete --tag monthly --yes",
    "delete_dry_run": "delete --conversation <turn_2> --dry-run",
    "workspaces": "workspaces",
    "keys_list": "keys list",
    "watch": "watch",
    "webhooks_list": "webhooks list",
    "tasks_list": "tasks list suite.yaml",
}
# These make something new, whose ids and measures differ each time.
MAKING = {
    "ask": "ask 'How many lines?' sales.csv --model scripted:script.json --out made",
    "chat": "chat sales.csv --model scripted:script.json --out made",
    "exec": "exec count.py sales.csv --out made",
    "inspect": "inspect sales.csv",
    "replay": "replay <flagged>",
    "replay_with": "replay <turn_1> --with sales.csv=other.csv --out made",
    "eval": "eval suite.yaml --model reference --task units",
}
COUNT = "lines = len(open('sales.csv').readlines())\nopen('count.txt', 'w').write(str(lines))\nprint('lines', lines)"
MEASURED = re.compile(r"(.*_)?(seconds|tokens|latency|started|memory_mb|version)")
SETTINGS = ("budget", "limits")


def run(command, stdin=""):
    arguments = shlex.split(re.sub(r"<(\w+)>", lambda name: IDS[name[1]], command))
    done = workings(*arguments, "--json", stdin=stdin)
    assert done.returncode in (0, 1), done.stderr
    text = done.stdout.replace(str(Path.cwd()), "<folder>")
    for name, stored in IDS.items():
        text = text.replace(stored, f"<{name}>")
    lines = [json.loads(line) for line in text.splitlines()]
    return {"command": f"workings {command} --json", "exit_status": done.returncode, "lines": lines}


def shape(value):
    """The keys, and each value's type."""
    if isinstance(value, dict):
        return {key: shape(item) for key, item in value.items()}
    return [shape(item) for item in value] if isinstance(value, list) else f"<{type(value).__name__}>"


def steady(value, key=""):
    """Without what depends on the clock, on chance or on the machine."""
    if key == "versions":  # of the libraries that have changed since the run
        return f"<{type(value).__name__}>"
    if MEASURED.fullmatch(key):
        return shape(value)
    if isinstance(value, dict) and key not in SETTINGS:
        return {name: steady(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [steady(item, key) for item in value]
    is_id = (
        isinstance(value, str)
        and re.search(r"(^|_)(ids?|trace)$", key)
        and re.fullmatch("[0-9a-f]{12,32}", value)
    )
    return f"<{len(value)} hex digits>" if is_id else value


@pytest.mark.parametrize("name", READING)
def test_reading(name):
    check_snapshot(f"json/{name}.json", as_text(run(READING[name])))


@pytest.mark.parametrize("name", MAKING)
def test_making(name):
    scripted(python(COUNT, "I will count."), "It has 5 lines; see count.txt.")
    Path("count.py").write_text(COUNT)
    Path("other.csv").write_text("region,units,price\nEast,8,1.5\nWest,9,2\n")
    check_snapshot(f"json/{name}.json", as_text(steady(run(MAKING[name], stdin="How many lines?\n"))))


@pytest.mark.slow
def test_doctor():
    """What it finds depends on the machine, so only its fields are pinned."""
    found = run("doctor")
    (report,) = found["lines"]
    report["findings"] = sorted({" ".join(sorted(finding)) for finding in report["findings"]})
    found["lines"] = [shape(report) | {"findings": report["findings"]}]
    check_snapshot("json/doctor.json", as_text(found))


@pytest.mark.slow
def test_copy_store(postgres, monkeypatch):
    monkeypatch.setenv("WORKINGS_DATABASE_URL", postgres.new_database())
    monkeypatch.setenv("WORKINGS_BLOB_URL", Path("copied").resolve().as_uri())
    Path("copied").mkdir()
    copied = run("copy-store")
    copied["lines"][0]["database"] = "<url>"
    check_snapshot("json/copy_store.json", as_text(copied))
    check_snapshot("json/show_chart.json", as_text(run(READING["show_chart"])))
