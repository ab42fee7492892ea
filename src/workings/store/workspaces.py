"""Saved workspaces: a sandbox's files under a name, to be reopened by any later process."""

import json
import time
from collections.abc import Sequence
from dataclasses import astuple, dataclass

from sqlalchemy import delete, select

from workings.errors import InputError, NotFoundError
from workings.store.blobs import Blobs
from workings.store.database import Database, plain
from workings.store.schema import workspaces

_NAME_CHARACTERS = 200


@dataclass(frozen=True)
class SavedFile:
    name: str
    sha256: str
    size: int
    executable: bool


@dataclass(frozen=True)
class SavedWorkspace:
    name: str
    updated: int
    """Nanoseconds since 1970."""
    files: tuple[SavedFile, ...]


def check_name(name: object) -> None:
    if not (isinstance(name, str) and 0 < len(name) <= _NAME_CHARACTERS and name.isprintable()):
        raise InputError(
            f"A workspace's name is 1 to {_NAME_CHARACTERS} printable characters, not {name!r:.80}."
        )


class Workspaces:
    def __init__(self, database: Database, blobs: Blobs, owner: str) -> None:
        self._database, self._blobs, self._owner = database, blobs, owner

    def save(self, name: str, files: Sequence[SavedFile]) -> None:
        """Replaces what was saved under the name. The files' contents are in the blobs already."""
        check_name(name)
        changes = {"files": json.dumps([astuple(file) for file in files]), "updated_ns": time.time_ns()}
        with self._database.write(self._owner) as connection:
            row = {"owner": self._owner, "name": name} | changes
            connection.execute(self._database.upsert(workspaces, tuple(changes)), row)
            self._blobs.release(f"workspace:{name}", but={file.sha256 for file in files})
        self._blobs.collect()

    def load(self, name: str) -> SavedWorkspace:
        check_name(name)
        for found in self._select(name=plain(name)):
            return found
        raise NotFoundError(f"There is no workspace {name!r}. `workings workspaces` lists them.")

    def list(self) -> Sequence[SavedWorkspace]:
        """The most recently saved first."""
        return self._select()

    def delete(self, name: str) -> bool:
        """Also deletes the files that nothing else needs. Gives what `Database.erase` does."""
        self.load(name)
        with self._database.write(self._owner) as connection:
            connection.execute(delete(workspaces).filter_by(owner=self._owner, name=name))
            self._blobs.release(f"workspace:{name}")
        self._blobs.collect()
        return self._database.erase()

    def _select(self, **where: str) -> Sequence[SavedWorkspace]:
        query = (
            select(workspaces).filter_by(owner=self._owner, **where).order_by(workspaces.c.updated_ns.desc())
        )
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        return [
            SavedWorkspace(
                row.name, row.updated_ns, tuple(SavedFile(*file) for file in json.loads(row.files))
            )
            for row in rows
        ]
