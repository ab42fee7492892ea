"""Measures a sandbox's folder on the host's disk, for a back end that cannot cap it."""

import contextlib
import os
import stat
import time

from workings.isolation.launcher.processes import Process
from workings.isolation.limits import MB, Limits

_MAX_DEPTH = 100
_OUR_FOLDERS = 3
_REST = 10
"""After a walk, this many times its length passes before the next."""


class DiskUse:
    def __init__(self, folder: str, limits: Limits) -> None:
        self._folder, self._limits = folder, limits
        self._last: tuple[int, int] | None = (0, 0)
        self._next_walk = 0.0

    def is_growing_past_limit(self, processes: list[Process]) -> bool:
        """A full folder is no fault once it stops growing, or nothing could run to empty it."""
        if (began := time.monotonic()) < self._next_walk:
            return False
        sizes = _deleted_but_open(processes)
        try:
            self._walk(self._folder, None, sizes, 0)
        except (PermissionError, RecursionError):
            return True  # what cannot be measured counts as too much
        self._next_walk = began + (time.monotonic() - began) * _REST
        before, now = self._last, (sum(sizes), len(sizes) - _OUR_FOLDERS)
        caps = (self._limits.disk_mb * MB, self._limits.files)
        growing = before is not None and any(
            used > max(*bounds) for used, *bounds in zip(now, before, caps, strict=True)
        )
        # What is written between this walk and the kill is not held against the next command.
        self._last = None if growing else now
        return growing

    def _walk(self, name: str, parent: int | None, sizes: list[int], depth: int) -> None:
        if depth > _MAX_DEPTH:
            raise RecursionError
        try:
            folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
        except PermissionError:
            raise
        except OSError:
            return
        try:
            for entry in os.listdir(folder):
                with contextlib.suppress(FileNotFoundError):
                    status = os.lstat(entry, dir_fd=folder)
                    sizes.append(status.st_blocks * 512)
                    if stat.S_ISDIR(status.st_mode):
                        self._walk(entry, folder, sizes, depth + 1)
        except FileNotFoundError:
            pass
        finally:
            os.close(folder)


def _deleted_but_open(processes: list[Process]) -> list[int]:
    sizes = {}
    for process in processes:
        with contextlib.suppress(OSError):
            for fd in os.listdir(f"/proc/{process.pid}/fd"):
                with contextlib.suppress(OSError):
                    status = os.stat(f"/proc/{process.pid}/fd/{fd}")
                    if stat.S_ISREG(status.st_mode) and status.st_nlink == 0:
                        sizes[status.st_dev, status.st_ino] = status.st_blocks * 512
    return list(sizes.values())
