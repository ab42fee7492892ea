"""Finds, starts and stops the servers that tests of the store run on."""

import contextlib
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path


def program(name: str) -> str:
    prefix = os.environ.get("TEST_SERVERS")
    folders = filter(None, (prefix and f"{prefix}/bin", prefix, os.environ.get("PATH")))
    found = shutil.which(name, path=os.pathsep.join(folders))
    assert found, (
        f"{name} is neither on PATH nor in the environment that TEST_SERVERS names. "
        "conda-forge has it, in postgresql or seaweedfs."
    )
    return found


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        listeners = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


@contextlib.contextmanager
def running(words: list[str], folder: Path, stop_signal: int, **options):
    with (folder / "log").open("ab") as log:
        process = subprocess.Popen(words, cwd=folder, stdout=log, stderr=log, **options)
    try:
        yield process
    finally:
        process.send_signal(stop_signal)
        process.wait()


def wait_for(attempt, not_yet, process: subprocess.Popen, folder: Path) -> None:
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(not_yet):
            attempt()
            return
        time.sleep(0.1)
    raise AssertionError(f"{process.args[0]} did not start:\n{(folder / 'log').read_text()[-3000:]}")
