"""The processes below this one, found through /proc."""

import contextlib
import os
import signal
from collections.abc import Iterator


def descendants(root: int) -> Iterator[int]:
    """Parents before their children, so a caller that kills each one at once leaves it no time to fork."""
    pending = [root]
    while pending:
        parent = pending.pop()
        with contextlib.suppress(OSError):
            for task in os.listdir(f"/proc/{parent}/task"):
                with contextlib.suppress(OSError), open(f"/proc/{parent}/task/{task}/children") as listing:
                    children = [int(pid) for pid in listing.read().split()]
                    yield from children
                    pending += children


def is_below(pid: int, root: int) -> bool:
    """Also for a thread's id."""
    with contextlib.suppress(OSError, IndexError):
        while pid > 1:
            with open(f"/proc/{pid}/stat", "rb") as stat:
                pid = int(stat.read().rpartition(b")")[2].split()[1])
            if pid == root:
                return True
    return False


def kill_descendants() -> None:
    """For a subreaper: returns once it has no child left."""
    with contextlib.suppress(ChildProcessError):
        while True:
            for pid in descendants(os.getpid()):
                with contextlib.suppress(OSError):
                    # The whole group at once, which no amount of forking outruns.
                    group = os.getpgid(pid)
                    os.kill(pid if group == os.getpgrp() else -group, signal.SIGKILL)
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
            signal.sigtimedwait([signal.SIGCHLD], 0.002)
