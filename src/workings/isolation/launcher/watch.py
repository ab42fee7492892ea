"""Meters one jail and kills what passes its limits. It runs in the host program, or in a box's warden."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

from . import processes
from .processes import Process

BUSY_INTERVAL = 0.02
IDLE_INTERVAL = 1.0


class Watch:
    """One jail's meter. Its first `own_processes` are ours, and are neither counted nor killed."""

    def __init__(
        self,
        census: Callable[[], list[Process]],
        limits: dict[str, Any],
        own_processes: int = 1,
        disk_is_full: Callable[[list[Process]], bool] | None = None,
        total_memory_kb: Callable[[], int] | None = None,
        supervisor_share_kb: Callable[[Process], int] = processes.fair_share_kb,
    ) -> None:
        self._census, self._own = census, own_processes
        self._max_kb, self._max_threads = limits["memory_mb"] * 1024, limits["processes"]
        self._disk_is_full, self._total_memory_kb = disk_is_full, total_memory_kb
        self._supervisor_share_kb = supervisor_share_kb
        self._lock = threading.Lock()
        self._latest: list[Process] = []
        self._cpu_seconds = 0.0
        self._peak_kb = 0
        self._was_sampled = False
        self._lifetime_peak_kb = 0
        self.breaches: tuple[str, ...] = ()
        self._dying: set[int] = set()
        self._interval = BUSY_INTERVAL
        self.busy = False
        self.due = 0.0

    def usage(self, *, anew: bool = True) -> tuple[float, float | None]:
        """CPU seconds so far, and the peak of memory in MB since this was last called, if any was measured."""
        if anew or not self._latest:
            self._latest = self._census()
        self._measure(self._latest, thorough=False)
        with self._lock:
            peak_kb, self._peak_kb = self._peak_kb, 0
            was_sampled, self._was_sampled = self._was_sampled, False
        return self._cpu_seconds, round(peak_kb / 1024, 1) if was_sampled else None

    def note_breach(self, limit: str) -> None:
        with self._lock:
            self.breaches += (limit,)

    def check(self) -> None:
        tree = self._latest = self._census()
        cpu_before = self._cpu_seconds
        memory_kb = self._measure(tree, thorough=True)
        if memory_kb > self._max_kb:
            # Shares shift while processes start and end, so one reading is not enough to kill for.
            tree = self._census()
            memory_kb = self._measure(tree, thorough=True)
        theirs = tree[self._own :]
        # A process that has been killed takes a while to give its memory back.
        self._dying &= {process.pid for process in theirs if process.memory_kb}
        if theirs and not self._dying:
            if memory_kb > self._max_kb:
                self._kill("memory", [max(theirs, key=processes.fair_share_kb)])
            elif sum(process.threads for process in theirs) > self._max_threads:
                self._kill("processes", theirs)
            elif self._disk_is_full and self._disk_is_full(theirs):
                self._kill("disk", theirs)
        active = self.busy or self._cpu_seconds > cpu_before
        self._interval = BUSY_INTERVAL if active else min(IDLE_INTERVAL, self._interval * 2)
        self.due = time.monotonic() + self._interval

    def kill_theirs(self) -> None:
        _kill(process.pid for process in self._census()[self._own :])

    def _measure(self, tree: list[Process], *, thorough: bool) -> int:
        if len(tree) < self._own:
            return 0
        # The kernel starts as a copy of the supervisor, so what that holds is the template's, not the code's.
        supervisor, theirs = tree[self._own - 1], tree[self._own :]
        memory_kb = sum(process.memory_kb for process in theirs) - supervisor.memory_kb
        if self._total_memory_kb:
            memory_kb = self._total_memory_kb()
        elif len(theirs) > 1:
            if thorough and memory_kb > min(self._peak_kb, self._max_kb):
                memory_kb = sum(map(processes.fair_share_kb, theirs)) - self._supervisor_share_kb(supervisor)
            else:
                memory_kb = max(process.memory_kb for process in theirs) - supervisor.memory_kb
        # The kernel's own high-water mark catches a peak between two samples.
        lifetime_peak_kb = max((process.peak_kb for process in theirs), default=0) - supervisor.memory_kb
        with self._lock:
            new_high = lifetime_peak_kb if lifetime_peak_kb > self._lifetime_peak_kb else 0
            self._lifetime_peak_kb = lifetime_peak_kb
            self._was_sampled |= bool(supervisor.memory_kb or memory_kb)
            self._peak_kb = max(self._peak_kb, memory_kb, new_high)
            self._cpu_seconds = max(self._cpu_seconds, sum(process.cpu_seconds for process in tree))
        return memory_kb

    def _kill(self, limit: str, victims: list[Process]) -> None:
        self.note_breach(limit)
        self._dying = {process.pid for process in victims}
        _kill(self._dying)


def _kill(pids: Iterable[int]) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)
