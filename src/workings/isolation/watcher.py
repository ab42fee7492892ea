"""Holds each jail to its limits from outside, on one thread for the whole program."""

import contextlib
import logging
import os
import signal
import threading
import time
from collections.abc import Callable

from workings.isolation import processes
from workings.isolation.backend import Usage
from workings.isolation.limits import Limits
from workings.isolation.processes import Process

_BUSY_INTERVAL = 0.02
_IDLE_INTERVAL = 1.0
_MAX_SHARE_OF_A_CORE = 0.25


class Watch:
    """One jail's meter. Its first `own_processes` are ours, and are neither counted nor killed."""

    def __init__(
        self,
        root: int,
        limits: Limits,
        own_processes: int = 1,
        disk_is_full: Callable[[list[Process]], bool] | None = None,
    ) -> None:
        self._root, self._limits, self._own = root, limits, own_processes
        self._disk_is_full = disk_is_full
        self._lock = threading.Lock()
        self._cpu_seconds = 0.0
        self._peak_kb = 0
        self._lifetime_peak_kb = 0
        self.breaches: tuple[str, ...] = ()
        self._dying: set[int] = set()
        self._interval = _BUSY_INTERVAL
        self.busy = False
        self.due = 0.0

    def usage(self) -> Usage:
        self._measure(processes.tree(self._root), thorough=False)
        with self._lock:
            peak_kb, self._peak_kb = self._peak_kb, 0
        return Usage(self._cpu_seconds, round(peak_kb / 1024, 1))

    def note_breach(self, limit: str) -> None:
        with self._lock:
            self.breaches += (limit,)

    def check(self) -> None:
        tree = processes.tree(self._root)
        cpu_before = self._cpu_seconds
        memory_kb = self._measure(tree, thorough=True)
        if memory_kb > self._limits.memory_mb * 1024:
            # Shares shift while processes start and end, so one reading is not enough to kill for.
            tree = processes.tree(self._root)
            memory_kb = self._measure(tree, thorough=True)
        theirs = tree[self._own :]
        # A process that has been killed takes a while to give its memory back.
        self._dying &= {process.pid for process in theirs if process.memory_kb}
        if theirs and not self._dying:
            if memory_kb > self._limits.memory_mb * 1024:
                self._kill("memory", [max(theirs, key=processes.fair_share_kb)])
            elif sum(process.threads for process in theirs) > self._limits.processes:
                self._kill("processes", theirs)
            elif self._disk_is_full and self._disk_is_full(theirs):
                self._kill("disk", theirs)
        active = self.busy or self._cpu_seconds > cpu_before
        self._interval = _BUSY_INTERVAL if active else min(_IDLE_INTERVAL, self._interval * 2)
        self.due = time.monotonic() + self._interval

    def _measure(self, tree: list[Process], *, thorough: bool) -> int:
        if len(tree) < self._own:
            return 0
        # The kernel starts as a copy of the supervisor, so what that holds is the template's, not the code's.
        supervisor, theirs = tree[self._own - 1], tree[self._own :]
        memory_kb = sum(process.memory_kb for process in theirs) - supervisor.memory_kb
        if len(theirs) > 1:
            if thorough and memory_kb > min(self._peak_kb, self._limits.memory_mb * 1024):
                memory_kb = sum(map(processes.fair_share_kb, theirs)) - processes.fair_share_kb(supervisor)
            else:
                memory_kb = max(process.memory_kb for process in theirs) - supervisor.memory_kb
        # The kernel's own high-water mark catches a peak between two samples.
        lifetime_peak_kb = max((process.peak_kb for process in theirs), default=0) - supervisor.memory_kb
        with self._lock:
            new_high = lifetime_peak_kb if lifetime_peak_kb > self._lifetime_peak_kb else 0
            self._lifetime_peak_kb = lifetime_peak_kb
            self._peak_kb = max(self._peak_kb, memory_kb, new_high)
            self._cpu_seconds = max(self._cpu_seconds, sum(process.cpu_seconds for process in tree))
        return memory_kb

    def _kill(self, limit: str, victims: list[Process]) -> None:
        self.note_breach(limit)
        self._dying = {process.pid for process in victims}
        for pid in self._dying:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)


def _check(watch: Watch) -> None:
    try:
        watch.check()
    except Exception:  # one jail's trouble must not leave all of the others unwatched
        logging.getLogger("workings").exception("Could not check a sandbox against its limits")
        watch.due = time.monotonic() + _IDLE_INTERVAL


class Watcher:
    def __init__(self) -> None:
        self._watches: set[Watch] = set()
        self._thread: threading.Thread | None = None
        self._wanted = threading.Event()

    def add(self, watch: Watch) -> None:
        self._watches.add(watch)
        self._wanted.set()
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, name="workings-watcher", daemon=True)
            self._thread.start()

    def remove(self, watch: Watch) -> None:
        self._watches.discard(watch)

    def _run(self) -> None:
        while True:
            self._wanted.clear()
            if not self._watches:
                self._wanted.wait()
            time.sleep(_BUSY_INTERVAL)
            watches = list(self._watches)
            for watch in watches:
                if watch.busy:
                    _check(watch)
            # Idle jails take turns, so that a thousand of them cannot crowd out the host program.
            now = time.monotonic()
            for watch in sorted((each for each in watches if each.due <= now), key=lambda each: each.due):
                if time.monotonic() - now > _BUSY_INTERVAL * _MAX_SHARE_OF_A_CORE:
                    break
                if watch in self._watches:
                    _check(watch)
