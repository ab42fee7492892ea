"""The system calls that a sandbox may make, compiled by libseccomp. All others fail with ENOSYS."""

import errno
import socket
import tempfile
from typing import Any

_ORDINARY = """
    read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek sendfile copy_file_range
    creat close close_range dup dup2 dup3 pipe pipe2 flock fsync fdatasync fadvise64 ftruncate
    stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 getdents getdents64
    getcwd chdir fchdir mkdir mkdirat rmdir rename renameat renameat2 link linkat unlink unlinkat
    symlink symlinkat readlink readlinkat mknod mknodat umask
    brk mmap munmap mremap mprotect madvise msync mincore mlock munlock membarrier get_mempolicy
    fork vfork execve execveat exit exit_group wait4 waitid arch_prctl set_tid_address set_robust_list rseq futex
    getpid getppid gettid getpgid getpgrp getsid setpgid setsid pidfd_open
    getuid geteuid getgid getegid getresuid getresgid getgroups capget
    setuid setgid setreuid setregid setresuid setresgid
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack
    signalfd signalfd4 pause restart_syscall
    poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
    eventfd eventfd2 timerfd_create timerfd_settime timerfd_gettime
    time times gettimeofday clock_gettime clock_getres nanosleep clock_nanosleep alarm getitimer setitimer
    timer_create timer_settime timer_gettime timer_getoverrun timer_delete
    uname sysinfo getrandom getcpu getrusage getrlimit setrlimit getpriority
    sched_yield sched_getaffinity sched_getparam sched_getscheduler sched_get_priority_max sched_get_priority_min
    getsockname getpeername getsockopt listen accept accept4 shutdown recvfrom recvmsg recvmmsg sendto sendmsg sendmmsg
"""
# Safe where namespaces decide what a path, an address or a process id can name.
_WITHIN_NAMESPACES = """
    open openat fcntl truncate fallocate chmod fchmod fchmodat chown fchown lchown fchownat
    utime utimes utimensat futimesat connect bind setsockopt
    kill tkill tgkill pidfd_send_signal rt_sigqueueinfo rt_tgsigqueueinfo prlimit64 setpriority
"""
_EXTENDED_ATTRIBUTES = [
    f"{kind}{verb}xattr" for kind in ("", "l", "f") for verb in ("get", "set", "list", "remove")
]
_NAMESPACE_FLAGS = 0x7E02_0000
# TCGETS, TCGETS2, TIOCGPGRP, TIOCGWINSZ, FIONREAD, FIONBIO, FIONCLEX, FIOCLEX
_IOCTLS = (0x5401, 0x802C542A, 0x540F, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451)
# The parent-death signal, dumpability, the thread's name, capability and seccomp queries, naming of mappings
_PRCTLS = (1, 2, 3, 4, 15, 16, 21, 23, 38, 39, 0x53564D41)
_SOCKET_TYPE_MASK = 0xF


class Rules:
    """An allow-list for this machine's architecture alone; a call made in another kills the thread."""

    def __init__(self, seccomp: Any) -> None:
        self.seccomp = seccomp
        self._filter = self.seccomp.SyscallFilter(self.seccomp.ERRNO(errno.ENOSYS))
        self.allow(*_ORDINARY.split())
        self.fail(errno.EOPNOTSUPP, *_EXTENDED_ATTRIBUTES)
        for request in _IOCTLS:
            self.allow("ioctl", where=[self.equal(1, request)])
        for option in _PRCTLS:
            self.allow("prctl", where=[self.equal(0, option)])
        # clone3 hides its flags from the filter; on ENOSYS the C library falls back to this.
        self.allow("clone", where=[self.masked(0, _NAMESPACE_FLAGS, 0)])
        self.allow("socketpair", where=[self.equal(0, socket.AF_UNIX), self.socket_type(socket.SOCK_STREAM)])

    def equal(self, argument: int, value: int) -> Any:
        return self.seccomp.Arg(argument, self.seccomp.EQ, value)

    def masked(self, argument: int, mask: int, value: int) -> Any:
        return self.seccomp.Arg(argument, self.seccomp.MASKED_EQ, mask, value)

    def socket_type(self, kind: int) -> Any:
        return self.masked(1, _SOCKET_TYPE_MASK, kind)

    def allow(self, *names: str, where: list[Any] | None = None) -> None:
        self.add(self.seccomp.ALLOW, *names, where=where)

    def fail(self, number: int, *names: str, where: list[Any] | None = None) -> None:
        self.add(self.seccomp.ERRNO(number), *names, where=where)

    def add(self, action: int, *names: str, where: list[Any] | None = None) -> None:
        for name in names:
            # Negative: this architecture, or this version of the library, does not have it.
            if (number := self.seccomp.resolve_syscall(self.seccomp.Arch.NATIVE, name)) >= 0:
                self._filter.add_rule(action, number, *(where or ()))

    def compile(self) -> bytes:
        with tempfile.TemporaryFile() as program:
            self._filter.export_bpf(program)
            program.seek(0)
            return program.read()


def namespaced(seccomp: Any) -> dict[str, Any]:
    """As `linux.load_filter` takes it. `seccomp` is the module pyseccomp."""
    rules = Rules(seccomp)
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
    number = seccomp.resolve_syscall(seccomp.Arch.NATIVE, "seccomp")
    return {"filter": rules.compile().hex(), "syscalls": {"seccomp": number}}
