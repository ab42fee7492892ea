"""Writes tasks in Harbor's format. Their tests run this package's own checks."""

import dataclasses
import json
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

import workings
from workings.agent import Budget
from workings.evals.canaries import has_canaries
from workings.evals.harbor import layout
from workings.evals.judging import with_damage
from workings.evals.loading.exporting import export_tasks
from workings.evals.loading.writing import Converted, Files, LeftOut, task_files, write_files
from workings.evals.task import Case, Task, case_of
from workings.sandbox import Limits

VERSION = metadata.version("workings")
IMAGE = f"workings-tasks:{VERSION}"
IMAGE_FOLDER = "_image"

_BASE_DOCKERFILE = """\
FROM python:3.12-slim
RUN apt-get update && apt-get install -y --no-install-recommends libseccomp2 && rm -rf /var/lib/apt/lists/*
COPY requirements.txt /tmp/requirements.txt
RUN pip install --no-cache-dir -r /tmp/requirements.txt
COPY workings /usr/local/lib/python3.12/site-packages/workings
"""
# -I keeps the agent's files in the working folder from being imported in place of ours.
_TEST = """\
#!/bin/bash
# Run from the working folder. It writes no reward if the checks cannot be made.
exec python3 -I -m workings.evals.harbor.container check "$(dirname "$0")" "${1:-/logs/verifier}"
"""
_SOLVE = """\
#!/bin/bash
# Run from the working folder. It plays the steps in reference.json.
exec python3 -I -m workings.evals.harbor.container solve "$(dirname "$0")"
"""


def export_harbor(tasks: Iterable[Task], folder: Path, seed: int = 0) -> Converted:
    result = export_tasks(tasks, folder, seed, _harbor_files)
    if result.tasks:
        write_files(folder / IMAGE_FOLDER, _base_image())
    return result


def _harbor_files(task: Task) -> Files:
    case = case_of(task, "")
    _check_portable(case)
    charts = any(check.needs_charts for check in case.checks)
    inputs = with_damage(case).files
    copy = f"COPY files/ {layout.WORKDIR}/\n" if inputs else ""
    files: Files = {
        "instruction.md": f"{case.question}{layout.HOW_TO_ANSWER}{layout.HOW_TO_CHART if charts else ''}\n",
        "task.toml": _config(task),
        "environment/Dockerfile": f"FROM {IMAGE}\nWORKDIR {layout.WORKDIR}\n{copy}",
        "tests/test.sh": _TEST,
    }
    files |= {f"tests/{name}": content for name, content in task_files(task).items()}
    files |= {f"environment/files/{name}": content for name, content in inputs.items()}
    if case.reference:
        played = dataclasses.asdict(case.reference) | {
            "charts": charts,
            "limits": vars(task.limits or Limits()),
        }
        files |= {
            "solution/solve.sh": _SOLVE,
            f"solution/{layout.REFERENCE_FILE}": json.dumps(played, indent=2),
        }
    return files


def _check_portable(case: Case) -> None:
    if faults := [fault.kind for fault in case.faults if fault.kind != "corrupt_file"]:
        raise LeftOut(f"the fault {faults[0]} needs our runtime")
    if case.tools is not None or (case.reference and case.reference.modes):
        raise LeftOut("its tools need our runtime")
    if has_canaries(case):
        raise LeftOut("its canaries need our runtime")
    if any(check.name == "no_code" for check in case.checks):
        raise LeftOut("the check no_code needs a trace of the agent's steps")
    if layout.ANSWER_FILE in case.files:
        raise LeftOut(f"one of its files is named {layout.ANSWER_FILE}, where the answer goes")


def _config(task: Task) -> str:
    limits, seconds = task.limits or Limits(), (task.budget or Budget()).seconds
    tables: dict[str, dict[str, str | float]] = {
        "metadata": {"id": task.id, "category": task.category, layout.OUR_MARK: VERSION},
        "agent": {} if seconds is None else {"timeout_sec": float(seconds)},
        # The container also holds the libraries and the checks, which a sandbox's limit leaves out.
        "environment": {"cpus": limits.cpus, "memory_mb": limits.memory_mb + 1024},
    }
    lines = ['schema_version = "1.4"']
    for name, table in tables.items():
        lines += ["", f"[{name}]", *(f"{key} = {_toml(value)}" for key, value in table.items())]
    return "\n".join(lines) + "\n"


def _toml(value: str | float) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _base_image() -> Files:
    """This very code, so that the checks are the same. The shipped suites stay out: they hold the solutions."""
    package = Path(workings.__file__).parent
    files: Files = {
        f"workings/{path.relative_to(package)}": path
        for path in package.rglob("*")
        if path.is_file()
        and "__pycache__" not in path.parts
        and not path.is_relative_to(package / "evals/suites")
    }
    needed = map(Requirement, metadata.requires("workings") or ())
    names = {each.name for each in needed if not each.marker or each.marker.evaluate({"extra": "data"})}
    requirements = "".join(f"{_pinned(name)}\n" for name in sorted(names))
    return files | {"Dockerfile": _BASE_DOCKERFILE, "requirements.txt": requirements}


def _pinned(name: str) -> str:
    try:
        return f"{name}=={metadata.version(name)}"
    except metadata.PackageNotFoundError:
        return name
