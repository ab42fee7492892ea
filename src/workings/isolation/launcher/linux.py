"""The system calls that Python's `os` lacks, and the last steps that every jail shares."""

import contextlib
import ctypes
import os
import resource
import sys
from typing import Any

NEW_MOUNTS, NEW_CGROUPS, NEW_HOSTNAME, NEW_IPC = 0x20000, 0x2000000, 0x4000000, 0x8000000
NEW_USERS, NEW_PIDS, NEW_NETWORK = 0x10000000, 0x20000000, 0x40000000

READ_ONLY, NO_SUID, NO_DEVICES, NO_EXEC, REMOUNT = 1, 2, 4, 8, 32
BIND, RECURSIVE, PRIVATE = 0x1000, 0x4000, 0x40000
_DETACH = 2

SET_DUMPABLE, _DROP_BOUNDING_CAPABILITY, SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVILEGES = 4, 24, 36, 38
_CAPABILITY_VERSION = 0x20080522
_SECCOMP_SET_FILTER = 1
_PIDFD_SEND_SIGNAL, _PIDFD_OPEN = 424, 434  # the same on every architecture

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_FIRST_OWN_USER = 0x7000_0000
_NOBODY = 65534

# PyDLL keeps the interpreter lock, which a raw clone needs.
_libc = ctypes.PyDLL(None, use_errno=True)
_libc.syscall.restype = ctypes.c_long


def call(function: str, *arguments: Any, doing: str = "") -> int:
    converted = [
        ctypes.c_long(each) if isinstance(each, int) else os.fsencode(each) if isinstance(each, str) else each
        for each in arguments
    ]
    result: int = getattr(_libc, function)(*converted)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"cannot {doing or function}: {os.strerror(number)}")
    return result


def mount(source: str | None, target: str, kind: str | None, flags: int, options: str | None = None) -> None:
    call("mount", source, target, kind, flags, options, doing=f"mount {target}")


def detach(target: str) -> None:
    call("umount2", target, _DETACH, doing=f"unmount {target}")


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


def open_process(pid: int) -> int:
    """`os.pidfd_open`, which conda's builds of Python lack, like its partner below."""
    return call("syscall", _PIDFD_OPEN, pid, 0, doing="watch a process")


def signal_process(pidfd: int, number: int) -> None:
    call("syscall", _PIDFD_SEND_SIGNAL, pidfd, number, None, 0, doing="signal a process")


def write_file(path: str, text: str) -> None:
    fd = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
    try:
        os.write(fd, text.encode())
    finally:
        os.close(fd)


def enter_user_namespace(inner_id: int) -> None:
    user, group = os.geteuid(), os.getegid()
    call("unshare", NEW_USERS, doing="create a user namespace")
    write_file("/proc/self/setgroups", "deny")
    write_file("/proc/self/uid_map", f"{inner_id} {user} 1")
    write_file("/proc/self/gid_map", f"{inner_id} {group} 1")


def home_variables(folder: str) -> dict[str, str]:
    return {"HOME": folder, "TMPDIR": folder, "MPLCONFIGDIR": f"{folder}/.matplotlib"}


def thread_variables(cpus: int) -> dict[str, str]:
    names = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "LOKY_MAX_CPU_COUNT")
    return dict.fromkeys(names, str(cpus))


def add_packages(folders: list[str]) -> None:
    for path in folders:
        sys.path.append(path)
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), path)))
        os.environ["PATH"] += f"{os.pathsep}{path}/bin"


def own_user(plan: dict[str, Any]) -> int:
    """Under root each sandbox is a user of its own, numbered by its process id and far from real accounts."""
    return _FIRST_OWN_USER + int(os.readlink("/proc/self")) if plan["all_users_mapped"] else _NOBODY


def is_unshared(user: int | None) -> bool:
    return user is not None and user != _NOBODY


def limit_resources(limits: dict[str, Any], *, processes: bool, helpers: int = 0) -> None:
    """The kernel's process limit counts a user's processes, so it is of use only if that user is this sandbox."""
    caps = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_FSIZE: limits["disk_mb"] << 20,
        resource.RLIMIT_NOFILE: 1024,
        resource.RLIMIT_SIGPENDING: 1024,
        resource.RLIMIT_MEMLOCK: 1 << 16,
    }
    if processes:
        caps[resource.RLIMIT_NPROC] = limits["processes"] + helpers
    for kind, cap in caps.items():
        ceiling = resource.getrlimit(kind)[1]
        cap = cap if ceiling == resource.RLIM_INFINITY else min(cap, ceiling)
        # gVisor has no such limit to set.
        with contextlib.suppress(*[ValueError] * (kind == resource.RLIMIT_SIGPENDING)):
            resource.setrlimit(kind, (cap, cap))


def volunteer_for_memory_kills() -> None:
    """If the whole machine runs out, the kernel takes this process before any of the host's."""
    with contextlib.suppress(OSError):
        write_file("/proc/self/oom_score_adj", "1000")


def drop_privileges(user: int | None, *, shield: int | None = None) -> None:
    """Gives up every capability for good, and becomes `user` if one is named.

    With `shield` as its real and saved user, it can signal the processes of `user`, and they cannot signal it.
    """
    with contextlib.suppress(OSError):  # ends at the last capability that this kernel knows
        for capability in range(64):
            prctl(_DROP_BOUNDING_CAPABILITY, capability)
    if user is not None:
        os.setgroups([])
        os.setresgid(user, user, user)
        os.setresuid(shield or user, user, shield or user)
    call("capset", (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)())
    prctl(_SET_NO_NEW_PRIVILEGES, 1)
    # Keeps the sandbox's code out of this process's memory and descriptors.
    prctl(SET_DUMPABLE, 0)


class _FilterProgram(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def load_filter(plan: dict[str, Any], flags: int = 0) -> int:
    instructions = bytes.fromhex(plan["filter"])
    program = ctypes.byref(_FilterProgram(len(instructions) // 8, instructions))
    number = plan["syscalls"]["seccomp"]
    return call("syscall", number, _SECCOMP_SET_FILTER, flags, program, doing="load the system-call filter")
