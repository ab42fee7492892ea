"""Without Linux, stood in for by a child process that lacks its modules and functions."""

import json
from pathlib import Path

import pytest
from support.other_systems import run_without_linux

import workings

pytestmark = pytest.mark.slow

LINUX_ONLY = ("guest", "launcher", "namespaces", "landlock", "microvm", "forked", "template", "watcher")
LINUX_ONLY += ("cgroups", "disk_use", "processes", "syscalls")


def test_all_but_the_linux_back_ends_imports():
    package = Path(workings.__file__).parent
    paths = [path.relative_to(package).with_suffix("").parts for path in package.rglob("*.py")]
    skipped = (*LINUX_ONLY, "integrations", "versions", "env", "__main__")
    names = [
        ".".join(("workings", *parts)) for parts in paths if not any(p.startswith(skipped) for p in parts)
    ]
    done = run_without_linux("for name in sys.argv[1:]: importlib.import_module(name)", *names)
    assert len(names) > 300 and done.returncode == 0, done.stderr
    assert run_without_linux("import workings.isolation.namespaces").returncode == 1


def test_it_audits_and_says_that_code_needs_a_container(monkeypatch):
    monkeypatch.setenv("WORKINGS_CONTAINER_ENGINE", "docker")
    main = "from workings.cli.main import main; main()"
    runs = Path(__file__).parents[1] / "examples" / "graded_runs.jsonl"
    assert json.loads(run_without_linux(main, "audit", runs, "--json").stdout.splitlines()[0])["claims"]
    refused = run_without_linux(main, "exec", __file__)
    assert refused.returncode == 2 and "(container: " in refused.stderr and "namespaces" not in refused.stderr
