"""The `namespaces` back end: a private view of files, processes and the network, behind a system-call filter."""

import functools
import socket

from workings.isolation import syscalls
from workings.isolation.backend import Backend
from workings.isolation.forked import ForkingBackend, Room
from workings.isolation.runtime import Runtime

ENFORCES = frozenset(
    {
        "files",
        "files-hidden",
        "network",
        "signals",
        "processes-hidden",
        "disk-capped",
        "syscalls",
        "memory",
        "processes",
        "disk",
        "cpus",
    }
)
# Safe where namespaces decide what a path, an address or a process id can name.
_WITHIN_NAMESPACES = """
    open openat fcntl truncate fallocate chmod fchmod fchmodat chown fchown lchown fchownat
    utime utimes utimensat futimesat connect bind setsockopt
    kill tkill tgkill pidfd_send_signal rt_sigqueueinfo rt_tgsigqueueinfo prlimit64 setpriority
"""


def create(runtime: Runtime) -> Backend:
    plan = {
        "filter": _filter().hex(),
        "syscalls": syscalls.numbers("clone", "pivot_root", "seccomp"),
    }
    info = runtime.describe("namespaces", ENFORCES)
    return ForkingBackend(runtime, plan, info, lambda limits: Room())


@functools.cache
def _filter() -> bytes:
    rules = syscalls.Rules()
    rules.allow(*_WITHIN_NAMESPACES.split())
    rules.allow("socket", where=[rules.equal(0, socket.AF_UNIX)])
    rules.allow("socketpair", where=[rules.equal(0, socket.AF_UNIX), rules.socket_type(socket.SOCK_DGRAM)])
    for family in (socket.AF_INET, socket.AF_INET6):
        for kind, protocol in (
            (socket.SOCK_STREAM, socket.IPPROTO_TCP),
            (socket.SOCK_DGRAM, socket.IPPROTO_UDP),
        ):
            for named in (0, protocol):
                rules.allow(
                    "socket", where=[rules.equal(0, family), rules.socket_type(kind), rules.equal(2, named)]
                )
    return rules.compile()
