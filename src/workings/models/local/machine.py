"""How much of this machine the process may use. In a container that is less than the machine has."""

import math
import os
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")


def memory_bytes() -> int | None:
    limits = _numbers(_CGROUP / "memory.max") + _numbers(_CGROUP / "memory/memory.limit_in_bytes")
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return min(limits, default=None)


def usable_cores() -> int:
    """More threads than this slow llama.cpp badly, since they all wait for each other at every layer."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _numbers(_CGROUP / "cpu.max")
    return min(allowed, math.ceil(quota[0] / quota[1])) if len(quota) == 2 else allowed


def is_restricted() -> bool:
    return usable_cores() < (os.cpu_count() or 1)


def _numbers(path: Path) -> list[int]:
    try:
        return [int(word) for word in path.read_text().split()]
    except (OSError, ValueError):  # no such controller, or "max"
        return []
