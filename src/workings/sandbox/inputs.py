"""From the paths and URLs that a user gives to the names that they get in the sandbox."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from workings.errors import InputError, LimitError
from workings.isolation.limits import Limits
from workings.isolation.placement import Placement
from workings.sandbox.sync import Sandbox
from workings.settings import Settings

if TYPE_CHECKING:
    from workings.tools.databases import Database

_URL = re.compile(r"[A-Za-z][\w+]+://")
Paths = Iterable[str | os.PathLike[str]] | str | os.PathLike[str]


@dataclass
class Inputs:
    files: dict[str, Path] = field(default_factory=dict)
    """Each by its name in the sandbox. A folder keeps its own name and its layout."""
    databases: "list[Database]" = field(default_factory=list)


def find_inputs(paths: Paths, limits: Limits, settings: Settings) -> Inputs:
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    if not isinstance(paths, Iterable):
        raise InputError(f"Files must be given as a list of paths, not {paths!r:.80}.")
    inputs, can_lend, sizes = Inputs(), Placement(settings).can_lend, {False: 0, True: 0}
    found = inputs.files
    for given in paths:
        if not isinstance(given, str | os.PathLike) or not os.fspath(given) or "\0" in str(given):
            raise InputError(f"A file must be given by its path, not {given!r:.80}.")
        if isinstance(given, str) and _URL.match(given):
            from workings.tools.databases import Database, file_in

            if (file := file_in(given)) is None:
                inputs.databases.append(Database(given, settings))
                continue
            given = file
        try:
            for name, path in _files_at(Path(os.path.expanduser(given))):
                if name in found and path.samefile(found[name]):
                    continue
                if name in found:
                    raise InputError(f"{found[name]} and {path} would both be named {name}. Rename one.")
                found[name] = path
                size = _size(path, limits)
                sizes[is_lent := can_lend and size > limits.lent_above] += size
                megabytes = limits.upload_mb if is_lent else limits.disk_mb
                if len(found) > limits.files or sizes[is_lent] > megabytes << 20:
                    room = f"{limits.files:,} files and {megabytes:,} MB"
                    raise LimitError(f"With {given}, the files are more than the sandbox holds: {room}.")
        except FileNotFoundError:
            raise InputError(f"There is no file or folder {given}.") from None
        except OSError as error:
            raise InputError(f"Cannot read {error.filename or given}: {error.strerror}.") from error
    for name, path in found.items():
        if (top := name.partition("/")[0]) != name and top in found:
            raise InputError(f"{found[top]} and the folder of {path} would both be named {top}. Rename one.")
    return inputs


def put_in(inputs: Inputs, box: Sandbox) -> None:
    """For a sandbox with no agent."""
    for name, path in inputs.files.items():
        box.upload(path, name)
    for database in inputs.databases:
        box.aio.engine.tools.add_database(database)


def _files_at(path: Path) -> Iterator[tuple[str, Path]]:
    path.stat()
    if path.is_file():
        yield path.name, path
        # A database that is open elsewhere has its latest rows in a log beside it.
        logs = (path.with_name(path.name + ending) for ending in ("-wal", ".wal"))
        yield from ((log.name, log) for log in logs if os.path.isfile(log) and not log.is_symlink())
        return
    if not path.is_dir():
        raise InputError(f"{path} is not a regular file or a folder.")
    top, empty = Path(os.path.abspath(path)).name or "root", True
    for file in _walk(path):
        empty = False
        yield f"{top}/{file.relative_to(path).as_posix()}", file
    if empty:
        raise InputError(f"The folder {path} has no files, apart from any hidden ones and links.")


def _walk(folder: Path) -> Iterator[Path]:
    """Skips hidden files and links: someone who names a folder does not mean to hand over its `.env`."""
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith(".") or entry.is_symlink():
            continue
        if entry.is_dir():
            yield from _walk(entry)
        elif entry.is_file():
            yield entry


def _size(path: Path, limits: Limits) -> int:
    with path.open("rb") as file:  # finds an unreadable file now, not after the model has loaded
        size = os.fstat(file.fileno()).st_size
    if size > limits.upload_mb << 20:
        raise LimitError(
            f"{path} has {size / 2**20:,.1f} MB, and the limit for a file is {limits.upload_mb:,} MB."
        )
    return size
