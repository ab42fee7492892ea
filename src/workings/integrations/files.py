"""Files at any path of a sandbox, with the rights, links and errors that its own commands meet.

`Sandbox.read` and `write` stay in the working folder and follow no links. So the bytes pass through a
temporary file there, and a command in the sandbox does the rest.
"""

import errno
import os
import posixpath

from workings.errors import LimitError
from workings.sandbox.core import AsyncSandbox
from workings.sandbox.records import Cell

_NO_PIPE = 'if [ -p "$1" ]; then echo "This is a pipe, not a file" >&2; exit 1; fi; '
_READ = _NO_PIPE + 'head -c "$3" < "$1" > "$2"'
_WRITE = (
    """trap 'rm -f -- "$2"' EXIT; { [ -e "$3" ] || mkdir -p -- "$3"; } && tee -- "$1" < "$2" > /dev/null"""
)
_CAUSES = (
    errno.ENOENT,
    errno.EISDIR,
    errno.ENOTDIR,
    errno.EACCES,
    errno.EPERM,
    errno.EROFS,
    errno.ENOSPC,
    errno.ELOOP,
    errno.ENAMETOOLONG,
)


def temporary_name() -> str:
    return f".workings-{os.urandom(8).hex()}"


async def read_file(box: AsyncSandbox, path: str, limit: int) -> bytes:
    copy = temporary_name()
    try:
        _check(await box.shell(["bash", "-c", _READ, "bash", path, copy, str(limit + 1)]), path)
        content = await box.read(copy)
    finally:
        await box.shell(["rm", "-f", copy])
    if len(content) > limit:
        raise LimitError(f"{path} has more than {limit:,} bytes.")
    return content


async def write_file(box: AsyncSandbox, path: str, content: bytes | str) -> None:
    """Missing folders are made. An existing file keeps its mode."""
    copy = temporary_name()
    await box.start()
    target = posixpath.join(box.workdir, path)  # whole, so that `-` is a name like any other
    command = ["bash", "-c", _WRITE, "bash", target, copy, posixpath.dirname(target)]
    if "\0" in path:
        raise OSError(errno.EINVAL, "A path cannot contain a NUL character", path)
    await box.write(copy, content)
    _check(await box.shell(command), path)


def _check(cell: Cell, path: str) -> None:
    if cell.ok:
        return
    if cell.status == "timeout":
        raise TimeoutError(errno.ETIMEDOUT, os.strerror(errno.ETIMEDOUT), path)
    for number in _CAUSES:
        if cell.stderr.rstrip().endswith(os.strerror(number)):
            kind = PermissionError if number == errno.EROFS else OSError
            raise kind(number, os.strerror(number), path)
    raise OSError(errno.EIO, cell.output, path)
