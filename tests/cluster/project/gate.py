"""Holds trials on workers until a test lets them go. Workers get this module only as a part of the tasks."""

import os
import socket
import time
from pathlib import Path

FOLDER = os.environ.get("GATE")


def wait(name):
    if FOLDER:
        Path(FOLDER, f"{socket.gethostname()} {name}").touch()
        while not Path(FOLDER, "open").exists():
            time.sleep(0.05)
