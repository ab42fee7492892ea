"""`workings chat`, with scripted models."""

import io
import json
import signal
import subprocess
from pathlib import Path

import pytest
from support.scripts import ANIMALS, call, command, python, run_here


@pytest.fixture
def chat(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("my animals.csv").write_text(ANIMALS)

    def run(replies, typed, *arguments):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        return run_here(monkeypatch, capsys, command("chat", replies, *arguments))

    return run


def test_variables_last_and_files_can_be_added(chat):
    replies = [python("k = 3"), "Set.", python("k * load_table('my animals.csv').legs.sum()"), "It is 30."]
    done = chat(
        replies, "Set k.\n\n/add nope\n/add my animals.csv\n/wat\nTimes legs?\n/quit\nNot asked.\n", "--json"
    )
    first, second = map(json.loads, done.stdout.splitlines())
    assert first["conversation_id"] == second["conversation_id"]
    assert second["claims"][0]["status"] == "computed"
    assert "no file or folder nope" in done.stderr and "no command /wat" in done.stderr
    assert done.returncode == 0


def test_a_conversation_is_listed_and_reopened_with_its_files(chat):
    assert "no stored conversations" in chat([], "", "--list").stdout
    chat([call("ask_user", question="Which column?")], "The total?\n", "my animals.csv")
    Path("my animals.csv").unlink()
    listed = chat([], "", "--list").stdout
    assert "The total?" in listed

    replies = [python("print(load_table('my animals.csv').legs.sum())"), "It is 10."]
    done = chat(replies, "/files\nLegs.\n", "--continue", listed.split()[0])
    assert "waiting for your reply to: Which column?" in done.stderr and "\nmy animals.csv\n" in done.stderr
    assert done.stdout.startswith("It is 10.\n")


def test_a_missing_file_is_named_before_the_first_question(chat):
    done = chat([], "", "nope.csv")
    assert done.returncode == 2 and "nope.csv" in done.stderr


@pytest.mark.slow
def test_ctrl_c_stops_the_answer_and_not_the_chat(chat):
    spin = python("k = 6 * 7\nprint('spin' + 'ning', flush=True)\nwhile True: pass")
    argv = command("chat", [spin, python("k"), "It is 42."], "--json")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(argv, text=True, **pipes) as process:
        print("Spin.", file=process.stdin, flush=True)
        assert any("spinning" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        stdout, _ = process.communicate("What is k?\n")
    stopped, answered = map(json.loads, stdout.splitlines())
    assert stopped["status"] == "cancelled"
    assert answered["claims"][0]["status"] == "computed"
