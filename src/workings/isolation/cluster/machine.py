"""What a worker knows of itself: which settings are its own, and how much memory it has left."""

import contextlib
import dataclasses
import re
from pathlib import Path

from workings.isolation.placement import LEVELS
from workings.settings import Settings

_CGROUP_FILES = (
    ("/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"),
    ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)
_KEPT_FREE = 0.1
"""Ray kills its actors when a machine is 95% full."""


def for_workers(settings: Settings) -> Settings:
    """Without the way to the store, which may hold a password."""
    return dataclasses.replace(settings, ray="", database_url="", blob_url="")


def on_this_worker(sent: Settings, own: Settings) -> Settings:
    """The sender's settings, but for those that describe the machine. The stricter floor of isolation holds."""
    return dataclasses.replace(
        sent,
        home=own.home,
        cache=own.cache,
        max_sandboxes=own.max_sandboxes,
        model_threads=own.model_threads,
        container_engine=sent.container_engine or own.container_engine,
        microvm_kernel=sent.microvm_kernel or own.microvm_kernel,
        weakest_isolation=max(sent.weakest_isolation, own.weakest_isolation, key=_strength),
    )


def free_memory_mb() -> int:
    """What sandboxes may still take of the machine's memory, or of its container's."""
    table = Path("/proc/meminfo").read_text()
    total, free = (_number(table, f"{name}:") << 10 for name in ("MemTotal", "MemAvailable"))
    for folder, limit_file, usage_file, reclaimable in _CGROUP_FILES:
        with contextlib.suppress(OSError, ValueError):  # no such group, or no limit
            limit, used = (int(Path(folder, name).read_text()) for name in (limit_file, usage_file))
            used -= _number(Path(folder, "memory.stat").read_text(), reclaimable)
            total, free = min(total, limit), min(free, limit - used)
    return max(0, int(free - total * _KEPT_FREE)) >> 20


def _strength(level: str) -> int:
    """An unknown name wins, so that it is refused."""
    return LEVELS.index(level) if level in LEVELS else len(LEVELS)


def _number(table: str, label: str) -> int:
    found = re.search(rf"^{label}\s+(\d+)", table, re.MULTILINE)
    return int(found[1]) if found else 0
