"""Without Linux, stood in for by a child process that lacks its modules and functions."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import workings

pytestmark = pytest.mark.slow

LINUX_ONLY = ("guest", "launcher", "namespaces", "landlock", "microvm", "forked", "template", "watcher")
LINUX_ONLY += ("cgroups", "disk_use", "processes", "syscalls")
# Libraries are imported first: they would choose their own parts by the real system.
WITHOUT_LINUX = """
import asyncio, importlib, os, pkgutil, signal, socket, sys
import alembic.command, filelock, httpx2, mcp.server.stdio, numpy, platformdirs, sqlalchemy, typer, uvicorn

for name in ("fcntl", "resource", "pwd", "grp", "termios", "pyseccomp"):
    sys.modules[name] = None
for module, names in [
    (os, "fork register_at_fork geteuid getuid sysconf sched_getaffinity killpg pipe2 pidfd_open O_PATH"),
    (signal, "SIGKILL SIGHUP SIGCHLD"),
]:
    for name in names.split():
        delattr(module, name)
sys.platform = "darwin"
"""


def run(code, *arguments):
    return subprocess.run(
        [sys.executable, "-c", WITHOUT_LINUX + code, *arguments], capture_output=True, text=True
    )


def test_all_but_the_linux_back_ends_imports():
    package = Path(workings.__file__).parent
    paths = [path.relative_to(package).with_suffix("").parts for path in package.rglob("*.py")]
    skipped = (*LINUX_ONLY, "integrations", "versions", "env", "__main__")
    names = [
        ".".join(("workings", *parts)) for parts in paths if not any(p.startswith(skipped) for p in parts)
    ]
    done = run("for name in sys.argv[1:]: importlib.import_module(name)", *names)
    assert len(names) > 300 and done.returncode == 0, done.stderr
    assert run("import workings.isolation.namespaces").returncode == 1


def test_it_audits_and_says_that_code_needs_a_container(monkeypatch):
    monkeypatch.setenv("WORKINGS_CONTAINER_ENGINE", "docker")
    main = "from workings.cli.main import main; main()"
    runs = Path(__file__).parents[1] / "examples" / "graded_runs.jsonl"
    assert json.loads(run(main, "audit", runs, "--json").stdout.splitlines()[0])["claims"]
    refused = run(main, "exec", __file__)
    assert refused.returncode == 2 and "(container: " in refused.stderr and "namespaces" not in refused.stderr
