"""The host's copy of a sandbox's files. It gives artifacts their bytes, and lets files outlive the jail."""

import asyncio
import contextlib
import errno
import itertools
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, BinaryIO, cast

from workings.errors import InputError, LimitError, NotFoundError
from workings.isolation.backend import Borrower
from workings.isolation.limits import MB, Limits
from workings.records import Artifact
from workings.records.media import media_type
from workings.sandbox import names, wire
from workings.sandbox.channel import Channel
from workings.sandbox.snapshots import Snapshot, private_folder

if TYPE_CHECKING:
    from workings.store.workspaces import SavedFile

_CHUNK = MB
_ERRNO = {name: number for number, name in errno.errorcode.items()}


def artifact_of(name: str, snapshot: Snapshot, kind: str = "file", saved_as: str | None = None) -> Artifact:
    return Artifact(name, media_type(name), snapshot.sha256, snapshot.size, kind, saved_as, opener=snapshot)


@dataclass
class Fetched:
    artifacts: list[Artifact] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


class Mirror:
    def __init__(self, limits: Limits, can_lend: bool = False) -> None:
        self._can_lend = can_lend
        self._lent: dict[str, Artifact] = {}
        """By hash, for as long as the jail may have a link to it."""
        self._links: set[str] = set()
        self.files: dict[str, Artifact] = {}
        self.executable: set[str] = set()
        self.workspaces: dict[str, Sequence[SavedFile]] = {}
        """Of the one that it was opened from: the files then, or at the last save. A save merges what differs."""
        self._limits = limits
        self._bytes = 0
        self._uploads = itertools.count()
        # In the order that the guest reported them, or an old copy could replace a newer one.
        self._updating = asyncio.Lock()

    @property
    def lent_bytes(self) -> int:
        return sum(file.size for file in self._lent.values())

    def is_lent(self, size: int) -> bool:
        return self._can_lend and size > self._limits.lent_above

    def check_size(self, name: str, size: int) -> None:
        for limit in ("upload_mb",) if self.is_lent(size) else ("upload_mb", "disk_mb"):
            if size > (megabytes := getattr(self._limits, limit)) * MB:
                raise LimitError(
                    f"{name} is larger than the limit of {megabytes:,} MB. Raise the limit {limit}."
                )

    @property
    def room(self) -> int:
        return max(self._limits.disk_mb * MB - self._bytes - MB, 1)

    def has_room(self, size: int) -> bool:
        return self._bytes + size <= self._limits.disk_mb * MB

    def check_room(self, name: str, size: int) -> None:
        if not self.has_room(size):
            raise self._does_not_fit(name)

    def snapshot_of_path(self, path: str | os.PathLike[str]) -> Snapshot:
        try:
            status = os.stat(path)
            if stat.S_ISDIR(status.st_mode):
                raise InputError(f"{os.fspath(path)} is a folder, not a file.")
            self.check_size(os.fspath(path), status.st_size)
            if status.st_size > _CHUNK and status.st_size > (
                free := shutil.disk_usage(private_folder()).free
            ):
                raise LimitError(
                    f"{os.fspath(path)} does not fit in the {free // MB:,} MB that are free in TMPDIR."
                )
            with open(path, "rb") as source:
                return self.snapshot_of_stream(os.fspath(path), source)
        except FileNotFoundError:
            raise NotFoundError(f"There is no file {os.fspath(path)}.") from None
        except OSError as error:
            raise InputError(f"Cannot read {os.fspath(path)}: {error.strerror}.") from error

    def snapshot_of_stream(self, name: str, source: BinaryIO, *, is_upload: bool = True) -> Snapshot:
        snapshot = Snapshot()

        def chunks() -> Iterator[bytes]:
            while chunk := source.read(2 * _CHUNK):
                if is_upload:
                    self.check_size(name, snapshot.size + len(chunk))
                yield chunk

        snapshot.extend(chunks())
        return snapshot.seal()

    async def push(
        self, channel: Channel, artifact: Artifact, *, executable: bool = False, may_lend: bool = True
    ) -> None:
        is_new = self.files.get(artifact.name) is not artifact
        if (
            (self.is_lent(artifact.size) and may_lend and not executable)
            if is_new
            else artifact.name in self._links
        ):
            await self._lend(channel, artifact)
            return
        if is_new:
            self.check_room(artifact.name, artifact.size)
        upload = next(self._uploads)
        chunk = {"type": "write", "name": artifact.name, "upload": upload, "executable": executable}
        try:
            with artifact.open() as content:
                for offset in range(0, artifact.size or 1, _CHUNK):
                    place = {"offset": offset, "last": offset + _CHUNK >= artifact.size}
                    # The file changes with its last chunk, which must not fall in the middle of a copy.
                    async with self._updating if place["last"] else contextlib.nullcontext():
                        done, _ = await channel.ask(chunk | place, content.read(_CHUNK))
                        self._raise_for(done, "write", artifact.name)
        except asyncio.CancelledError:
            channel.tell({"type": "discard", "id": 0, "upload": upload})
            raise
        self.remember(artifact, executable=executable)

    async def _lend(self, channel: Channel, artifact: Artifact) -> None:
        name, jail, snapshot = artifact.name, channel.jail, artifact.opener
        assert isinstance(jail, Borrower) and isinstance(snapshot, Snapshot) and snapshot.path
        replaced = {self.files[name].sha256} if name in self._links else set()
        replaced -= {artifact.sha256, *(self.files[other].sha256 for other in self._links - {name})}
        others = sum(file.size for key, file in self._lent.items() if key not in (*replaced, artifact.sha256))
        self.check_size(f"With the other large files, {name}", others + artifact.size)
        try:
            target = jail.borrow(snapshot.path, artifact.sha256)
        except OSError as error:
            raise InputError(f"Cannot lend {name} to the sandbox: {error.strerror}.") from error
        async with self._updating:
            link = {"type": "link", "name": name, "target": target, "upload": next(self._uploads)}
            self._raise_for((await channel.ask(link))[0], "write", name)
            self.remember_lent(artifact)
        for sha256 in replaced:
            jail.give_back(self._lent.pop(sha256).sha256)

    def take_files_of(self, other: "Mirror") -> None:
        for file in other.files.values():
            if other.is_a_link(file.name):
                self.remember_lent(file)
            else:
                self.remember(file, executable=file.name in other.executable)

    def is_a_link(self, name: str) -> bool:
        return name in self._links

    def remember_lent(self, artifact: Artifact) -> None:
        self.forget(artifact.name)
        self.files[artifact.name] = self._lent[artifact.sha256] = artifact
        self._links.add(artifact.name)

    async def restore(self, channel: Channel) -> None:
        self._lent = {self.files[name].sha256: self.files[name] for name in self._links}
        for artifact in list(self.files.values()):
            await self.push(channel, artifact, executable=artifact.name in self.executable)

    async def pull(self, channel: Channel, name: str, max_bytes: int) -> Snapshot:
        snapshot = Snapshot()
        while True:
            done, data = await channel.ask(
                {"type": "read", "name": name, "offset": snapshot.size, "size": _CHUNK}
            )
            if done.errno == "ELOOP" and name in self._links:
                return cast(Snapshot, self.files[name].opener)
            self._raise_for(done, "read", name)
            if snapshot.size + len(data) > max_bytes:
                raise LimitError(f"{name} is larger than the sandbox's limit disk_mb allows.")
            snapshot.append(data)
            if len(data) < _CHUNK:
                return snapshot.seal()

    async def update(self, channel: Channel, changes: wire.Changes | None) -> Fetched:
        """Copies what the guest says has changed."""
        fetched = Fetched()
        # A folder that never stops changing must not keep the host here.
        for _ in range(self._limits.files // 500 + 2):
            if changes:
                async with self._updating:
                    await self._apply(channel, changes, fetched)
            if not (changes and changes.more):
                break
            changes = (await channel.ask({"type": "scan"}))[0].files
        return fetched

    async def listing(self) -> list[Artifact]:
        async with self._updating:
            return [self.files[name] for name in sorted(self.files)]

    def remember(self, artifact: Artifact, *, executable: bool) -> None:
        self.forget(artifact.name)
        self.files[artifact.name] = artifact
        self._bytes += artifact.size
        if executable:
            self.executable.add(artifact.name)

    async def _apply(self, channel: Channel, changes: wire.Changes, fetched: Fetched) -> None:
        for name in changes.removed:
            self.forget(name)
        for name, sha256 in changes.linked:
            self.forget(name)
            with contextlib.suppress(InputError):
                is_sound = (
                    names.relative_name(name, channel.workdir) == name
                    and len(self.files) < self._limits.files
                )
                if is_sound and sha256 in self._lent:
                    self.remember_lent(replace(self._lent[sha256], name=name))
        for name, _, _ in changes.changed:
            if name in self._links:
                self.forget(name)
        # An old copy stays until its new one is whole, but no longer takes up room.
        outdated = {name: self.files[name].size for name, _, _ in changes.changed if name in self.files}
        outdated_bytes = sum(outdated.values())
        for name, size, executable in changes.changed:
            # Sparse files and hard links cost the sandbox nothing, but would cost the host their full size.
            room = self._limits.disk_mb * MB - (self._bytes - outdated_bytes)
            outdated_bytes -= outdated.pop(name, 0)
            try:
                if size > room or (name not in self.files and len(self.files) >= self._limits.files):
                    raise LimitError(name)
                if names.relative_name(name, channel.workdir) != name:
                    raise InputError(name)
                artifact = artifact_of(name, await self.pull(channel, name, room))
            except InputError as error:
                self.forget(name)
                fetched.skipped += [] if isinstance(error, NotFoundError) else [name]
                continue
            self.remember(artifact, executable=executable)
            if not names.is_clutter(name):
                fetched.artifacts.append(artifact)

    def forget(self, name: str) -> None:
        self.executable.discard(name)
        if old := self.files.pop(name, None):
            self._bytes -= 0 if name in self._links else old.size
        self._links.discard(name)

    def _raise_for(self, done: wire.Done, verb: str, name: str) -> None:
        code = None if done.errno is None else _ERRNO.get(done.errno, 0)
        if code == errno.ENOENT:
            raise NotFoundError(f"The sandbox has no file {name}.")
        if code in (errno.ENOSPC, errno.EFBIG):
            raise self._does_not_fit(name)
        if code in (errno.ELOOP, errno.ENOTDIR):
            raise InputError(
                f"Cannot {verb} {name}: a link, or a file where a folder should be, is in the way."
            )
        if code is not None:
            raise InputError(f"Cannot {verb} {name}: {done.reason}.")

    def _does_not_fit(self, name: str) -> LimitError:
        limits = f"{self._limits.disk_mb:,} MB and {self._limits.files:,} files"
        return LimitError(f"{name} does not fit in the sandbox's {limits}. Raise the limit disk_mb or files.")
