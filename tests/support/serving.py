"""A real server on loopback, in this process, so that it shares the warm sandbox template."""

import contextlib
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import uvicorn

from workings.server.app import create_app
from workings.server.config import Config
from workings.server.keys import new_key
from workings.settings import load_settings


@contextlib.contextmanager
def serving(**options):
    """Gives `url`, `key` (the owner `local`), `other_key` (a second owner) and `state`."""
    app = create_app(Config(**{"settings": load_settings(), "key": new_key(), "drain_seconds": 2} | options))
    state = app.state.shared
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(
            uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=2)
        )
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while not server.started and thread.is_alive():
            time.sleep(0.01)
        url = state.address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            yield SimpleNamespace(
                url=url, key=state.config.key, other_key=state.keys.add("other"), state=state
            )
        finally:
            server.should_exit = True
            thread.join(30)


def eventually(look, seconds=30):
    """What `look` gives, as soon as that is something."""
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline, "It never came."
        time.sleep(0.05)
    return seen


@contextlib.contextmanager
def served(*flags, program=("-m", "workings", "serve"), **variables):
    """`workings serve` as users start it, in processes of its own. Gives `url`, `key` and `process`."""
    key = new_key()
    command = [sys.executable, *program, "--port=0", "--drain-seconds=5", *map(str, flags)]
    environment = os.environ | {"WORKINGS_API_KEY": key} | variables
    with tempfile.NamedTemporaryFile("w+") as log:
        process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=log, text=True)
        with process:
            try:
                url = re.search(r"http://[\d.:]+\d", process.stdout.readline())
                assert url, Path(log.name).read_text()
                yield (
                    server := SimpleNamespace(
                        url=url[0], key=key, process=process, log=Path(log.name).read_text
                    )
                )
            finally:
                process.terminate()
        server.log_at_the_end = server.log()
