"""Stops the processes that one request started, however they have detached themselves."""

import contextlib
import os
import signal
import time
from collections import defaultdict
from collections.abc import Collection

Birth = tuple[int, int]
"""Clock tick, then process id: of two processes, the younger has the greater."""

_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK") if hasattr(os, "sysconf") else 100
_ROUNDS = 25
_DYING_SECONDS = 0.5


def now() -> Birth:
    fd = os.open("/proc/loadavg", os.O_RDONLY)
    try:
        last_pid = int(os.read(fd, 256).split()[-1])
    finally:
        os.close(fd)
    return int(time.clock_gettime(time.CLOCK_BOOTTIME) * _TICKS_A_SECOND), last_pid


def kill_started_since(since: Birth, parent: int, spared: Collection[int]) -> None:
    """Kills the children of `parent` and the orphans that are younger than `since`, with all below them."""
    frozen: set[int] = set()
    # Frozen first: killing alone would free slots for a fork bomb to refill.
    for _ in range(_ROUNDS):
        found = _started_since(since, parent, spared) - frozen
        if not found:
            break
        _signal(found, signal.SIGSTOP)
        frozen |= found
    else:
        kill_all()
    _signal(frozen, signal.SIGKILL)
    # On a busy machine they take a while to go, and would count against the next request's limit.
    deadline = time.monotonic() + _DYING_SECONDS
    while (frozen := set(filter(_is_alive, frozen))) and time.monotonic() < deadline:
        time.sleep(0.002)


def _is_alive(pid: int) -> bool:
    with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as stat:
        return stat.read().rpartition(b")")[2].split()[0] != b"Z"
    return False


def kill_all() -> None:
    """Every process of the sandbox but this one. The jail confines the signal."""
    _signal([-1], signal.SIGKILL)


def _started_since(since: Birth, parent: int, spared: Collection[int]) -> set[int]:
    children: dict[int, list[Birth]] = defaultdict(list)
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
            fields = stat.read().rpartition(b")")[2].split()
            children[int(fields[1])].append((int(fields[19]), int(name)))
    # Under gVisor orphans may pass over this process, to its parent.
    tops = children[parent] + children[os.getpid()] + children[os.getppid()]
    pending = [birth[1] for birth in tops if birth > since and birth[1] not in spared]
    found: set[int] = set()
    while pending:
        found.add(pid := pending.pop())
        pending += [child for _, child in children[pid] if child not in found]
    return found


def _signal(pids: Collection[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)
