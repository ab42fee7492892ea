"""Stands in for a system other than Linux: a child process that lacks its modules and functions."""

import subprocess
import sys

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


def run_without_linux(code, *arguments):
    return subprocess.run(
        [sys.executable, "-c", WITHOUT_LINUX + code, *arguments], capture_output=True, text=True
    )
