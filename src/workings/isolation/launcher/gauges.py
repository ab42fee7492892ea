"""What a warden can read about its own box. gVisor's /proc says less than Linux's, so there are two ways."""

import contextlib
import ctypes
import os
import re
import time
from typing import Any

from . import layout, linux, processes
from .processes import Process, read_small_file
from .watch import Watch

_CGROUP_LIMITS = {
    "memory": ("memory.max", "memory/memory.limit_in_bytes"),
    "pids": ("pids.max", "pids/pids.max"),
    "cpu": ("cpu.max", "cpu/cpu.cfs_quota_us"),
}
_CGROUP_EVENTS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")
_READ_LOG = 3
_OUR_FILES = 16
_REST = 10
"""After a walk of the disk, this many times its length passes before the next."""


def watch(supervisor: int, limits: dict[str, Any], *, own_kernel: bool) -> Watch:
    too_many_files = _FileCount(limits["files"] + _OUR_FILES).is_growing_past_limit
    if processes.can_list_children() and b"RssAnon" in read_small_file("/proc/self/status"):
        # The supervisor's share of the pages that it has lent cannot be read, so a total is the more exact.
        at_start = _held_kb() if own_kernel else 0
        total = (lambda: _held_kb() - at_start) if own_kernel else None
        return Watch(lambda: processes.tree(supervisor), limits, 1, too_many_files, total, _lent_kb)
    ours = _anonymous_kb()
    return Watch(
        lambda: processes.all_from(supervisor), limits, 1, too_many_files, lambda: _anonymous_kb() - ours
    )


def _lent_kb(supervisor: Process) -> int:
    """Without a total: it shares nearly all of its pages with the kernel, which is its copy."""
    return supervisor.memory_kb // 2


def is_gvisor() -> bool:
    """By its kernel's log, which starts with its name. Linux shows a container no log, or another."""
    log = ctypes.create_string_buffer(4096)
    with contextlib.suppress(OSError):
        linux.call("klogctl", _READ_LOG, log, len(log))
    return b"Starting gVisor" in log.value.partition(b"\n")[0]


def memory_sizes_kb() -> dict[bytes, int]:
    return {name: int(kb) for name, kb in re.findall(rb"(\w+):\s+(\d+)", read_small_file("/proc/meminfo"))}


def capped() -> list[str]:
    """The controllers by which this box's control group is really limited."""
    return [
        controller
        for controller, names in _CGROUP_LIMITS.items()
        if any(re.match(rb"\d{1,18}\s", _read(f"/sys/fs/cgroup/{name}")) for name in names)
    ]


class MemoryKills:
    """Those that the kernel made, when code took memory faster than the watch could see."""

    def __init__(self, *, own_kernel: bool) -> None:
        sources = ("/proc/vmstat",) if own_kernel else _CGROUP_EVENTS
        self._source = next(filter(os.path.exists, sources), None)
        self._seen = 0

    def are_new(self) -> bool:
        found = self._source and re.search(rb"\noom_kill (\d+)", _read(self._source))
        before, self._seen = self._seen, int(found[1]) if found else 0
        return self._seen > before


class _FileCount:
    """Engines cap a file system's bytes, but not all of them its files."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._last: int | None = 0
        self._next_count = 0.0

    def is_growing_past_limit(self, _: list[Process]) -> bool:
        if (began := time.monotonic()) < self._next_count:
            return False
        disk = os.statvfs(layout.DISK)
        count = disk.f_files - disk.f_ffree if disk.f_files else _count_by_walking()
        self._next_count = began + (time.monotonic() - began) * _REST
        # A full disk is no fault once it stops growing, or nothing could run to empty it.
        growing = self._last is not None and count > max(self._last, self._limit)
        self._last = None if growing else count
        return growing


def _count_by_walking() -> int:
    count, pending = 0, [layout.DISK]
    while pending:
        with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                count += 1
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
    return count


def _anonymous_kb() -> int:
    """Of the whole box, each page once. gVisor counts in-memory files among them."""
    sizes = memory_sizes_kb()
    return sizes[b"AnonPages"] - sizes[b"Shmem"]


def _held_kb() -> int:
    """By all processes of a Linux kernel, each page once. In-memory files have a limit of their own."""
    sizes, disk = memory_sizes_kb(), os.statvfs(layout.DISK)
    return sizes[b"AnonPages"] + sizes[b"Shmem"] - (disk.f_blocks - disk.f_bfree) * disk.f_frsize // 1024


def _read(path: str) -> bytes:
    try:
        return read_small_file(path)
    except OSError:
        return b""
