"""Lets process pools and local servers work in the `landlock` jail, without /dev/shm, /proc or a loopback.

Python's semaphores and shared memory move into the sandbox's own temporary folder.
"""

import _multiprocessing
import _posixshmem
import os
import socket
import sys
from typing import Any

_SEMAPHORE_BYTES = 64
_statvfs = os.statvfs


def _path(name: str) -> str:
    return os.path.join(os.environ["TMPDIR"], "shm." + name.lstrip("/"))


def _unlink(name: str) -> None:
    os.unlink(_path(name))


class SemLock(_multiprocessing.SemLock):  # type: ignore[misc]
    """The same C type, around a semaphore that lives in a mapped file."""

    name: str | None = None

    def __new__(cls, kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> Any:
        lock = cls._mapped(kind, maxvalue, name, value)
        if unlink:
            _unlink(name)
            lock.name = None
        return lock

    @classmethod
    def _rebuild(cls, handle: int, kind: int, maxvalue: int, name: str) -> Any:
        return cls._mapped(kind, maxvalue, name, None)

    @classmethod
    def _mapped(cls, kind: int, maxvalue: int, name: str, initial: int | None) -> Any:
        import ctypes
        import mmap

        with open(_path(name), "r+b" if initial is None else "x+b") as file:
            file.truncate(_SEMAPHORE_BYTES)
            memory = mmap.mmap(file.fileno(), _SEMAPHORE_BYTES)
        address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        if initial is not None and ctypes.CDLL(None).sem_init(ctypes.c_void_p(address), 1, initial):
            raise ValueError("a semaphore cannot start at that value")
        lock = super()._rebuild(address, kind, maxvalue, None)
        lock.name, lock.memory = name, memory
        return lock


def _statvfs_with_no_shm(path: Any) -> os.statvfs_result:
    # Libraries ask how much room it has before they choose it.
    return os.statvfs_result((0,) * 10) if path == "/dev/shm" else _statvfs(path)


def _with_loopback_addresses(method: Any) -> Any:
    """The jail's internet sockets are Unix sockets named after their ports. This gives them back an address."""

    def wrapper(self: socket.socket) -> Any:
        if self.family != socket.AF_INET:
            return method(self)
        if method.__name__ == "accept":
            return method(self)[0], ("127.0.0.1", 0)
        blocking = os.get_blocking(self.fileno())  # a default time-out would change it
        real = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, self.fileno())
        try:
            return "127.0.0.1", int(os.path.basename(method(real)) or 0)
        finally:
            os.set_blocking(real.detach(), blocking)

    return wrapper


for _name in ("accept", "getsockname", "getpeername"):
    setattr(socket.socket, _name, _with_loopback_addresses(getattr(socket.socket, _name)))
vars(_multiprocessing).update(SemLock=SemLock, sem_unlink=_unlink)
vars(_posixshmem).update(
    shm_open=lambda name, flags, mode=0o777: os.open(_path(name), flags, mode), shm_unlink=_unlink
)
os.statvfs = _statvfs_with_no_shm
# It cannot work without /proc. Libraries cope with its absence, but not with its failure.
sys.modules["psutil"] = None  # type: ignore[assignment]
