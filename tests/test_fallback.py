"""Machines that forbid namespaces, stood in for by a child process under a system-call filter."""

import json
import subprocess
import sys

import pytest
from support.scripts import stored

from workings.trace import keys

# As Docker's default profile does it.
NO_NAMESPACES = """
rules.add_rule(seccomp.ERRNO(errno.EPERM), "unshare")
rules.add_rule(seccomp.ERRNO(errno.EPERM), "mount")
rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")
for flag in (0x20000, 0x10000000, 0x20000000):
    rules.add_rule(seccomp.ERRNO(errno.EPERM), "clone", seccomp.Arg(0, seccomp.MASKED_EQ, flag, flag))
"""
# Namespaces can be made, but the set-up fails at a late step, as it does where /proc is masked.
LATE_FAILURE = 'rules.add_rule(seccomp.ERRNO(errno.EPERM), "sethostname")\n'
NO_LANDLOCK = 'rules.add_rule(seccomp.ERRNO(errno.ENOSYS), "landlock_create_ruleset")\n'


def workings(forbidding, *arguments, script="print(6 * 7)"):
    program = "import errno, pyseccomp as seccomp\nrules = seccomp.SyscallFilter(seccomp.ALLOW)\n"
    program += forbidding + "rules.load()\nfrom workings.cli.main import main\nmain()"
    return subprocess.run(
        [sys.executable, "-c", program, *arguments], input=script, capture_output=True, text=True
    )


def isolation_used(forbidding):
    result = json.loads(workings(forbidding, "exec", "-", "--json").stdout)
    assert result["stdout"] == "42\n"
    return stored(result["trace_id"]).spans[-1].attributes[keys.ISOLATION]


@pytest.mark.slow
def test_auto_falls_back_to_landlock_and_the_trace_calls_it_weaker():
    assert isolation_used("") == isolation_used(NO_LANDLOCK) == "namespaces"
    assert isolation_used(NO_NAMESPACES) == isolation_used(LATE_FAILURE) == "landlock (weaker)"


@pytest.mark.slow
def test_doctor_names_the_cause_and_calls_the_fallback_weaker():
    report = json.loads(workings(NO_NAMESPACES, "doctor", "--json").stdout)
    namespaces, landlock = report["findings"][:2]
    assert (report["ok"], report["isolation"], namespaces["works"]) == (True, "landlock", False)
    assert "namespace: Operation not permitted" in namespaces["detail"] and "Weaker" in landlock["detail"]


def test_a_named_back_end_is_never_swapped_for_a_weaker_one():
    ended = workings(NO_NAMESPACES, "exec", "-", "--isolation", "namespaces")
    assert (ended.returncode, ended.stdout) == (2, "") and "nothing was run" in ended.stderr


def test_with_no_isolation_nothing_runs(tmp_path):
    ended = workings(NO_NAMESPACES + NO_LANDLOCK, "exec", "-", script=f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert ended.returncode == 2 and not (tmp_path / "ran").exists()
    assert "namespaces: " in ended.stderr and "landlock: Landlock is missing" in ended.stderr


@pytest.mark.slow
def test_the_usual_folder_is_explained_where_it_cannot_be_mounted():
    ended = workings(NO_NAMESPACES, "exec", "-", script="open('/mnt/data/sales.csv')")
    assert "This sandbox has no /mnt/data" in ended.stderr
