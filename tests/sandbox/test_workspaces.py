import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.scripts import run_here

from workings import InputError, LimitError, Limits, NotFoundError, Sandbox
from workings.store import open_store


@pytest.mark.slow
def test_a_saved_workspace_is_reopened_by_a_new_process(box, isolation):
    box.write("data/北区.csv", "n\n" + "7\n" * 100_000)
    box.shell("printf '#!/bin/sh\\nwc -l < data/北区.csv' > count; chmod +x count")
    box.save("Q3 report")
    box.write("later", "not saved")
    box.close()
    program = (
        f"import workings\nwith workings.Sandbox(workspace='Q3 report', isolation={isolation!r}) as box:\n"
    )
    program += "    print(box.shell('./count; ls').stdout)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == [
        "100001",
        "count",
        "data",
    ]


def test_saving_again_replaces_it_also_after_closing():
    with Sandbox() as box:
        box.write("old", "1")
        box.save("w")
        box.shell("mv old new")
    box.save("w")
    with Sandbox(workspace="w") as box:
        assert [(file.name, file.read()) for file in box.files()] == [("new", b"1")]
    with pytest.raises(NotFoundError):
        open_store(owner="someone else").workspaces.load("w")


def test_a_workspace_that_cannot_be_opened_is_named():
    with Sandbox() as box:
        box.write("big", bytes(3 << 20))
        box.save("big")
        with pytest.raises(InputError, match="printable"):
            box.save("")
    with pytest.raises(LimitError, match="'big' does not fit"):
        Sandbox(workspace="big", limits=Limits(disk_mb=2)).start()
    with pytest.raises(NotFoundError, match="no workspace 'absent'"):
        Sandbox(workspace="absent").start()


def test_the_command_line_keeps_lists_and_deletes_a_workspace(tmp_path, monkeypatch, capsys):
    def workings(*arguments):
        return run_here(monkeypatch, capsys, [sys.executable, "-m", "workings", *arguments]).stdout

    monkeypatch.chdir(tmp_path)
    Path("add.sh").write_text("echo x >> log; wc -l < log")
    assert [workings("exec", "add.sh", "--workspace", "w") for _ in range(2)] == ["1\n", "2\n"]
    assert [file["name"] for file in json.loads(workings("workspaces", "--json"))["files"]] == ["log"]
    assert workings("workspaces", "--delete", "w").startswith("No workspaces")
