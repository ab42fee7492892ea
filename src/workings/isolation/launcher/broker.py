"""Answers the system calls that Landlock does not govern and that a filter cannot judge.

A call is let through only where its arguments are plain numbers. One that passes a pointer is carried out here, on a
copy, because the caller could change what it points to after the check.
"""

import contextlib
import ctypes
import errno
import fcntl
import itertools
import os
import stat
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from socket import AF_INET, AF_UNIX
from socket import socket as Socket

from . import family, linux

_NOTIFICATION, _RESPONSE, _NEW_FD = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI"), struct.Struct("QIIII")
_RECEIVE, _SEND, _STILL_VALID, _ADD_FD = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_LET_THROUGH = _REPLACE_FD = 1
_CURRENT_FOLDER, _NO_FOLLOW = -100, 0x100
_MAX_PATH = 4096


@dataclass(frozen=True)
class Call:
    id: int
    thread: int


def _number(argument: int) -> int:
    return ctypes.c_int(argument).value


class Broker:
    """Each method named after a system call returns its result, or None to let the kernel carry it out."""

    def __init__(self, listener: int, numbers: dict[str, int], folder: str, supervisor: int) -> None:
        self._listener, self._folder, self._supervisor = listener, folder, supervisor
        self._spare_ports = itertools.cycle(range(49152, 1 << 16))
        self._handlers = {number: getattr(self, name) for name, number in numbers.items()}

    def answer_one(self) -> None:
        received = bytearray(_NOTIFICATION.size)
        with contextlib.suppress(OSError):  # the caller may have been killed meanwhile
            fcntl.ioctl(self._listener, _RECEIVE, received)
            call_id, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(received)
            try:
                result = self._handlers[number](Call(call_id, thread), *arguments)
                response = (0, 0, _LET_THROUGH) if result is None else (result, 0, 0)
            except (OSError, ValueError, OverflowError, struct.error) as error:
                response = (0, -(getattr(error, "errno", None) or errno.EINVAL), 0)
            fcntl.ioctl(self._listener, _SEND, _RESPONSE.pack(call_id, *response))

    def kill(self, call: Call, target: int, signal: int, *_: int) -> int | None:
        pid = _number(target)
        if pid > 0:
            return self.tkill(call, pid)
        if pid == 0:  # its own group, which is in a session of the sandbox's own
            return None
        members = list(family.descendants(self._supervisor))
        if pid == -1:
            for member in members:
                with contextlib.suppress(ProcessLookupError):
                    if not os.path.exists(f"/proc/{member}/task/{call.thread}"):
                        os.kill(member, _number(signal))
            return 0
        for member in members:
            with contextlib.suppress(ProcessLookupError):
                if os.getpgid(member) == -pid != os.getpgrp():
                    return None
        raise OSError(errno.ESRCH, "not in this sandbox")

    def tkill(self, call: Call, target: int, *_: int) -> int | None:
        if family.is_below(_number(target), self._supervisor):
            return None
        if _number(target) == self._supervisor:
            return 0  # ignored, as process 1 of a namespace would
        raise OSError(errno.ESRCH, "not in this sandbox")

    tgkill = tkill

    def chmod(self, call: Call, path: int, mode: int, *_: int) -> int:
        return self.fchmodat(call, _CURRENT_FOLDER, path, mode)

    def fchmod(self, call: Call, fd: int, mode: int, *_: int) -> int:
        return self.fchmodat(call, fd, 0, mode)

    def fchmodat(self, call: Call, folder: int, path: int, mode: int, *_: int) -> int:
        with self._own_file(self._path(call, folder, path)) as file:
            # Folders stay open to their owner, who has to measure and remove them.
            os.chmod(file, mode & 0o777 | (stat.S_IRWXU if os.path.isdir(file) else 0))
        return 0

    def utimensat(self, call: Call, folder: int, path: int, times: int, flags: int, *_: int) -> int:
        stamps = self._read(call, times, 32).ljust(32) if times else None
        with self._own_file(self._path(call, folder, path), follow=not (path and flags & _NO_FOLLOW)) as file:
            return linux.call("utimensat", _CURRENT_FOLDER, file, stamps, 0)

    def socket(self, call: Call, domain: int, kind: int, *_: int) -> int:
        """An internet socket is a Unix socket in disguise, so it can lead nowhere but where this broker takes it."""
        with Socket(AF_UNIX) as stand_in:
            return self._install(call, stand_in, kind, None)

    def bind(self, call: Call, fd: int, address: int, size: int, *_: int) -> int:
        path, is_port = self._address(call, address, size)
        with Socket(AF_UNIX) as bound:
            if is_port and self._is_stale(path):
                os.unlink(path)
            bound.bind(path)  # Landlock holds this process to the sandbox's folder too
            self._install(call, bound, self._flags(call, fd), fd)
        return 0

    def connect(self, call: Call, fd: int, address: int, size: int, *_: int) -> int:
        path, is_port = self._address(call, address, size)
        if is_port and not os.path.exists(path):
            raise OSError(errno.ECONNREFUSED, "nothing listens there")
        with self._own_file(path) as file, Socket(AF_UNIX) as connected:
            connected.setblocking(False)
            connected.connect(file)
            self._install(call, connected, self._flags(call, fd), fd)
        return 0

    def _address(self, call: Call, address: int, size: int) -> tuple[str, bool]:
        """The socket file that an address stands for, and whether the address was a port."""
        raw = self._read(call, address, min(_number(size), 128))
        (domain,) = struct.unpack_from("H", raw)
        if domain == AF_UNIX and (name := os.fsdecode(raw[2:].partition(b"\0")[0])):
            return os.path.join(os.readlink(f"/proc/{call.thread}/cwd"), name), False
        if domain == AF_INET:
            port, first_byte = struct.unpack_from(">HB", raw, 2)
            if first_byte in (0, 127):
                return f"{self._folder}/ports/{port or next(self._spare_ports)}", True
        raise OSError(errno.ENETUNREACH, "outside the sandbox")

    def _is_stale(self, path: str) -> bool:
        with contextlib.suppress(OSError), self._own_file(path) as file, Socket(AF_UNIX) as probe:
            probe.setblocking(False)
            return probe.connect_ex(file) == errno.ECONNREFUSED
        return False

    def _flags(self, call: Call, fd: int) -> int:
        with open(f"/proc/{call.thread}/fdinfo/{_number(fd)}") as details:
            return int(details.read().split("flags:")[1].split()[0], 8)

    def _install(self, call: Call, ours: Socket, flags: int, replacing: int | None) -> int:
        ours.setblocking(not flags & os.O_NONBLOCK)
        where = (
            (0, ours.fileno(), 0) if replacing is None else (_REPLACE_FD, ours.fileno(), _number(replacing))
        )
        request = bytearray(_NEW_FD.pack(call.id, *where, flags & os.O_CLOEXEC))
        return int(fcntl.ioctl(self._listener, _ADD_FD, request))

    def _path(self, call: Call, folder: int, pointer: int) -> str:
        """The caller's path, as this process has to spell it."""
        theirs = f"/proc/{call.thread}/"
        start = theirs + ("cwd" if _number(folder) == _CURRENT_FOLDER else f"fd/{_number(folder)}")
        if not pointer:
            return start
        path = os.fsdecode(self._read(call, pointer, _MAX_PATH).partition(b"\0")[0])
        return (
            theirs + path.removeprefix("/proc/self/")
            if path.startswith("/proc/self/")
            else os.path.join(start, path)
        )

    def _read(self, call: Call, address: int, size: int) -> bytes:
        memory = os.open(f"/proc/{call.thread}/mem", os.O_RDONLY)
        try:
            # The id could have passed to another process before the file was opened.
            fcntl.ioctl(self._listener, _STILL_VALID, struct.pack("Q", call.id))
            return os.pread(memory, size, address)
        finally:
            os.close(memory)

    @contextlib.contextmanager
    def _own_file(self, path: str, *, follow: bool = True) -> Iterator[str]:
        """Pins what the path leads to, checks that it is the sandbox's, and gives a name for exactly that file."""
        fd = os.open(path, os.O_PATH | (0 if follow else os.O_NOFOLLOW))
        try:
            pinned = f"/proc/self/fd/{fd}"
            if not os.readlink(pinned).startswith(self._folder + "/"):
                raise OSError(errno.EACCES, "outside the sandbox")
            yield pinned
        finally:
            os.close(fd)
