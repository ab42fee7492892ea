"""Control groups for a sandbox, where this process may make them. They nest inside its own."""

import contextlib
import functools
import itertools
import os
import re
import time
from pathlib import Path

from workings.isolation.launcher.processes import read_small_file
from workings.isolation.limits import MB, Limits

_MOUNT = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
_SYSTEMD = Path("/run/systemd/system")
_LEAF = "workings-host"
_MOVING_ROUNDS = 20
_CONTROLLERS = ("memory", "pids", "cpu")
_PERIOD = 100_000
_HEADROOM_MB = 64
_FILLED_WITHIN_SECONDS = 600
_KILLS = re.compile(rb"\noom_kill (\d+)")
_serial = itertools.count()


class Cgroup:
    """One folder a version 1 controller, or a single one in version 2. Possibly none."""

    def __init__(self, limits: Limits) -> None:
        name = f"workings-{os.getpid()}-{next(_serial)}-{_pid_namespace()}"
        self._parents = _parents()
        self._folders: dict[str, Path] = {}
        for controller, parent in self._parents.items():
            with contextlib.suppress(OSError):
                (parent / name).mkdir(exist_ok=True)
                self._folders[controller] = parent / name
        try:
            for controller, folder in self._folders.items():
                for setting, value in _settings(controller, limits, _is_unified(folder.parent)).items():
                    _write(folder / setting, value, optional="sw" in setting)
        except OSError:
            self.remove()

    @property
    def controllers(self) -> frozenset[str]:
        return frozenset(self._folders)

    def open_entrances(self) -> list[int]:
        """Files that move whoever writes "0" to them into the group."""
        # Moving one thread through `tasks` skips a global lock that costs milliseconds.
        return [
            os.open(folder / ("cgroup.procs" if _is_unified(folder.parent) else "tasks"), os.O_WRONLY)
            for folder in set(self._folders.values())
        ]

    def memory_kills(self) -> int:
        if folder := self._folders.get("memory"):
            events = "memory.events" if _is_unified(self._parents["memory"]) else "memory.oom_control"
            with contextlib.suppress(OSError):
                if found := _KILLS.search(read_small_file(f"{folder}/{events}")):
                    return int(found[1])
        return 0

    def remove(self) -> None:
        for folder in set(self._folders.values()):
            with contextlib.suppress(OSError):
                folder.rmdir()
        self._folders = {}


def _settings(controller: str, limits: Limits, unified: bool) -> dict[str, object]:
    if controller == "pids":
        return {"pids.max": limits.processes}
    if controller == "cpu":
        quota = min(limits.cpus, os.cpu_count() or 1) * _PERIOD
        return {"cpu.max": f"{quota} {_PERIOD}"} if unified else {"cpu.cfs_quota_us": quota}
    # The kernel counts in-memory files too, so this is the backstop; the watcher holds memory to its own limit.
    ceiling = (limits.memory_mb + limits.disk_mb + _HEADROOM_MB) * MB
    if unified:
        return {"memory.max": ceiling, "memory.swap.max": 0}
    return {"memory.limit_in_bytes": ceiling, "memory.memsw.limit_in_bytes": ceiling}


def _write(path: Path, value: object, *, optional: bool) -> None:
    try:
        fd = os.open(path, os.O_WRONLY)
    except OSError:
        if optional:
            return
        raise
    try:
        os.write(fd, str(value).encode())
    finally:
        os.close(fd)


@functools.cache
def _is_unified(folder: Path) -> bool:
    return (folder / "cgroup.subtree_control").exists()


def own_groups() -> dict[str, Path]:
    """The folder of this process's group, by version 1 controller. That of version 2 has an empty name."""
    groups: dict[str, Path] = {}
    with contextlib.suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, names, path = line.split(":", 2)
            if ".." not in path.split("/"):  # or it is outside the tree that is mounted here
                groups |= dict.fromkeys(names.split(","), _MOUNT / names / path.lstrip("/"))
    return groups


@functools.cache
def _parents() -> dict[str, Path]:
    groups = own_groups()
    if (unified := groups.get("")) and _is_unified(unified):
        # Another run, or the program that started this one, may have moved it to the leaf already.
        unified = unified.parent if unified.name == _LEAF else unified
        with contextlib.suppress(OSError):
            _hand_down(unified)
        with contextlib.suppress(OSError):
            groups |= dict.fromkeys(_words(unified / "cgroup.subtree_control"), unified)
    parents = {
        name: groups[name] for name in _CONTROLLERS if name in groups and os.access(groups[name], os.W_OK)
    }
    for folder in set(parents.values()):
        _remove_abandoned(folder)
    return parents


def _hand_down(group: Path) -> None:
    """In version 2 a group that holds processes cannot give controllers to its children, so they move to a leaf.

    They stay under the group's limits, as the sandboxes do.
    """
    wanted = set(_CONTROLLERS) & _words(group / "cgroup.controllers") - _words(
        group / "cgroup.subtree_control"
    )
    if not wanted or _is_kept_by_systemd(group):
        return
    # Only the machine's root group has no type, and the rule does not bind it.
    if (group / "cgroup.type").exists() and not _vacate(group):
        return
    _write(group / "cgroup.subtree_control", " ".join(f"+{name}" for name in wanted), optional=False)


def _vacate(group: Path) -> bool:
    (group / _LEAF).mkdir(exist_ok=True)
    for _ in range(_MOVING_ROUNDS):  # they may fork meanwhile
        if not (members := _words(group / "cgroup.procs")):
            return True
        for pid in members:
            with contextlib.suppress(ProcessLookupError):
                _write(group / _LEAF / "cgroup.procs", pid, optional=False)
    return False


def _is_kept_by_systemd(group: Path) -> bool:
    """A unit without Delegate=yes. Split up, it could not be reloaded, and one sandbox's OOM kill would stop it."""
    if group.suffix not in (".service", ".scope", ".slice"):
        return group == _MOUNT and _SYSTEMD.exists()
    for mark in ("user.delegate", "trusted.delegate"):
        with contextlib.suppress(OSError):
            return os.getxattr(group, mark) != b"1"
    # Before systemd 251, an ordinary user can tell only by having been given the folder.
    return group.stat().st_uid == group.parent.stat().st_uid


def _words(path: Path) -> set[str]:
    return set(path.read_text().split())


def _pid_namespace() -> int:
    """Containers can share one tree of groups, and each numbers its processes by itself."""
    try:
        return os.stat("/proc/self/ns/pid").st_ino
    except OSError:
        return 0


def _remove_abandoned(parent: Path) -> None:
    """Empty groups outlive a host program that was killed."""
    for folder in parent.glob("workings-*-*"):
        with contextlib.suppress(OSError):
            if folder.name.endswith(f"-{_pid_namespace()}"):
                abandoned = not Path("/proc", folder.name.split("-")[1]).exists()
            else:  # its owner cannot be seen from here, and may be about to fill it
                abandoned = time.time() - folder.stat().st_mtime > _FILLED_WITHIN_SECONDS
            if abandoned:
                folder.rmdir()
