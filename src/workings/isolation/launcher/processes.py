"""Reads a jail's process tree from /proc."""

import contextlib
import mmap
import os
import re
from dataclasses import dataclass

_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK") if hasattr(os, "sysconf") else 100
_PAGE_KB = mmap.PAGESIZE // 1024
_SIZES = re.compile(
    rb"\nVmHWM:\s+(\d+).*?RssAnon:\s+(\d+).*?RssFile:\s+(\d+).*?RssShmem:\s+(\d+).*?VmSwap:\s+(\d+)", re.S
)
_SHARES = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+)", re.M)


@dataclass(frozen=True, slots=True)
class Process:
    pid: int
    threads: int
    cpu_seconds: float
    """Its own, and that of the children that it has waited for."""
    memory_kb: int
    """Resident or swapped, without mapped files. Pages shared after a fork count in full."""
    peak_kb: int


def tree(root: int) -> list[Process]:
    """The live processes from `root` down, `root` first."""
    found = []
    pending = [root]
    while pending:
        pid = pending.pop()
        try:
            fields = read_small_file(f"/proc/{pid}/stat").rpartition(b")")[2].split()
            tasks = [str(pid)] if fields[17] == b"1" else os.listdir(f"/proc/{pid}/task")
            ticks = sum(map(int, fields[11:15]))
        except (OSError, IndexError):
            continue
        sizes = None
        for task in tasks:
            try:
                pending += map(int, read_small_file(f"/proc/{pid}/task/{task}/children").split())
                # Any live thread will do; the first one may have exited.
                sizes = sizes or _SIZES.search(read_small_file(f"/proc/{pid}/task/{task}/status"))
            except OSError:
                continue
        peak, anonymous, files, shared, swapped = map(int, sizes.groups()) if sizes else (0,) * 5
        found.append(
            Process(pid, len(tasks), ticks / _TICKS_A_SECOND, anonymous + shared + swapped, peak - files)
        )
    return found


def all_from(first: int) -> list[Process]:
    """Every process in sight but this one, `first` first. For gVisor, where memory includes mapped files."""
    others = {int(name) for name in os.listdir("/proc") if name.isdigit()} - {first, os.getpid()}
    found = []
    for pid in (first, *others):
        with contextlib.suppress(OSError, IndexError):
            fields = read_small_file(f"/proc/{pid}/stat").rpartition(b")")[2].split()
            seconds = sum(map(int, fields[11:15])) / _TICKS_A_SECOND
            found.append(Process(pid, int(fields[17]), seconds, int(fields[21]) * _PAGE_KB, 0))
    return found


def fair_share_kb(process: Process) -> int:
    """Like `memory_kb`, with each shared page split among its users. It takes milliseconds to read."""
    try:
        shares = _SHARES.findall(read_small_file(f"/proc/{process.pid}/smaps_rollup"))
    except (PermissionError, FileNotFoundError):
        return process.memory_kb if os.path.exists(f"/proc/{process.pid}") else 0
    except OSError:
        shares = []
    # Nothing listed: it has ended, unless only its first thread has.
    return sum(map(int, shares)) if shares or process.threads == 1 else process.memory_kb


def can_list_children() -> bool:
    return os.path.exists("/proc/thread-self/children")


def read_small_file(path: str) -> bytes:
    fd = os.open(path, os.O_RDONLY)
    try:
        data = os.read(fd, 4096)
        while len(data) > 4000 and (more := os.read(fd, 4096)):
            data += more
        return data
    finally:
        os.close(fd)
