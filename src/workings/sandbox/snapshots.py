"""Bytes copied out of a sandbox. They are kept on disk, so the host's memory stays flat, until nobody needs them."""

import contextlib
import functools
import hashlib
import io
import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import BinaryIO

import filelock

from workings.errors import StoreError

_MAX_IN_MEMORY = 4096
_PREFIX = "workings-snapshots-"


class Snapshot:
    """Filled with `append`, then `seal`ed and never changed."""

    def __init__(self) -> None:
        self.size = 0
        self.sha256 = ""
        self._digest = hashlib.sha256()
        self._small = b""
        self._path: str | None = None

    @classmethod
    def of(cls, data: bytes) -> "Snapshot":
        snapshot = cls()
        snapshot.append(data)
        return snapshot.seal()

    def append(self, data: bytes) -> None:
        self._digest.update(data)
        self.size += len(data)
        if self.size <= _MAX_IN_MEMORY:
            self._small += data
            return
        try:
            if self._path is None:
                fd, self._path = tempfile.mkstemp(dir=private_folder())
                os.close(fd)
                weakref.finalize(self, _remove, self._path, os.getpid()).atexit = False
            with open(self._path, "ab") as file:
                file.write(self._small)
                file.write(data)
        except OSError as error:
            raise StoreError(f"Cannot keep a file in {tempfile.gettempdir()}: {error.strerror}.") from error
        self._small = b""

    def seal(self) -> "Snapshot":
        self.sha256 = self._digest.hexdigest()
        del self._digest
        return self

    def open(self) -> BinaryIO:
        return open(self._path, "rb") if self._path else io.BytesIO(self._small)

    def __reduce__(self) -> tuple[object, tuple[bytes]]:
        # The file belongs to this process and this object, so a pickle or a copy takes the bytes.
        with self.open() as content:
            return Snapshot.of, (content.read(),)


class _Spool:
    """A private folder, locked for as long as its process lives so that a later one can tell it is abandoned."""

    def __init__(self) -> None:
        for lock in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/lock"):
            with contextlib.suppress(OSError), filelock.FileLock(lock, blocking=False):
                shutil.rmtree(lock.parent, ignore_errors=True)
        self.folder = tempfile.mkdtemp(prefix=_PREFIX)
        # Locked under another name first, or a neighbour could take it for abandoned in between.
        self._lock = filelock.FileLock(Path(self.folder, "new"), thread_local=False)
        self._lock.acquire()
        with contextlib.suppress(OSError):
            os.link(self._lock.lock_file, Path(self.folder, "lock"))
        weakref.finalize(self, _remove, self.folder, os.getpid())


@functools.cache
def _spool(pid: int) -> _Spool:
    return _Spool()


def private_folder() -> str:
    """This process's own. It goes when the process ends or, after a kill, when the next one starts."""
    return _spool(os.getpid()).folder


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:
        with contextlib.suppress(OSError):
            shutil.rmtree(path) if os.path.isdir(path) else os.unlink(path)
