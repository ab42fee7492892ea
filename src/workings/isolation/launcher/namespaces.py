"""The `namespaces` jail, from the inside."""

import contextlib
import fcntl
import os
import re
import signal
import socket
import struct
from collections.abc import Callable
from typing import Any

from . import linux, rootfs

_INNER_USER = 1000
_FIRST_HOST_USER = 0x7000_0000
"""Under root each sandbox is a user of its own: this number plus its process id, far from real accounts."""
_NOBODY = 65534
_SET_INTERFACE_FLAGS, _UP_AND_RUNNING = 0x8914, 0x41
_NAMESPACES = (
    linux.NEW_MOUNTS
    | linux.NEW_PIDS
    | linux.NEW_NETWORK
    | linux.NEW_IPC
    | linux.NEW_HOSTNAME
    | linux.NEW_CGROUPS
)


def enter(plan: dict[str, Any]) -> None:
    """Once, in the template: from here on it sees no more of the host's files than a sandbox does."""
    if not plan["root"]:
        linux.enter_user_namespace(0)
    linux.call("unshare", linux.NEW_MOUNTS, doing="create a mount namespace")
    rootfs.build_shared_root(plan)


def fork(plan: dict[str, Any]) -> int:
    """Forks straight into new namespaces. Unsharing them would take a second fork of a large process.

    Python's fork hooks are skipped: the template has one thread, and they run when the kernel is forked.
    """
    flags = _NAMESPACES | signal.SIGCHLD
    return linux.call("syscall", plan["syscalls"]["clone"], flags, 0, 0, 0, 0, doing="create namespaces")


def confine(plan: dict[str, Any], request: dict[str, Any], lifeline: int) -> Callable[[], None]:
    """Finishes the jail around this process, and returns what each of its children must call."""
    limits = request["limits"]
    host_user = _host_user(plan) if plan["root"] else None
    rootfs.add_private_parts(plan, limits, host_user or 0, host_user or _INNER_USER)
    socket.sethostname("sandbox")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP_AND_RUNNING))
    if host_user is None:
        linux.enter_user_namespace(_INNER_USER)
    # The kernel's process limit counts a user's processes; it is of use only if that user is this sandbox.
    counted_apart = host_user != _NOBODY if host_user else _kernel_version() >= (5, 14)
    linux.limit_resources(limits, processes=counted_apart)
    linux.drop_privileges(host_user)
    linux.load_filter(plan)
    return _confine_child


def _confine_child() -> None:
    linux.prctl(linux.SET_DUMPABLE, 1)
    with contextlib.suppress(OSError):
        linux.write_file("/proc/self/oom_score_adj", "1000")


def _host_user(plan: dict[str, Any]) -> int:
    return _FIRST_HOST_USER + int(os.readlink("/proc/self")) if plan["all_users_mapped"] else _NOBODY


def _kernel_version() -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", os.uname().release)[:2])
