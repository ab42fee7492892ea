"""The `namespaces` back end: a private view of files, processes and the network, behind a system-call filter."""

from workings.isolation import syscalls
from workings.isolation.backend import Backend, SandboxInfo
from workings.isolation.forked import ForkingBackend
from workings.isolation.runtime import Runtime

ENFORCES = frozenset(
    {"files", "file-names", "network", "processes-hidden", "syscalls", "memory", "processes", "disk", "cpus"}
)


def create(runtime: Runtime) -> Backend:
    plan = {
        "filter": syscalls.namespaces_filter().hex(),
        "syscalls": syscalls.numbers("clone", "pivot_root", "seccomp"),
    }
    info = SandboxInfo("namespaces", False, ENFORCES, runtime.digest, runtime.python, runtime.libraries)
    return ForkingBackend(runtime, "namespaces", plan, info)
