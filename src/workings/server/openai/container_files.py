"""A container's files in the store, which is what outlasts its sandbox."""

import time
from collections.abc import Callable, Sequence
from typing import IO

from workings.errors import NotFoundError
from workings.sandbox import Artifact, names
from workings.server.openai.wire import Data, new_id
from workings.store import Store

CURRENT = "container file"
_EARLIER = "earlier container file"  # not listed, but a citation still gives what it cited


class Folder:
    def __init__(self, store: Store, container_id: str) -> None:
        self._store, self._resources, self._id = store, store.resources, container_id

    def by_name(self) -> dict[str, Data]:
        records = self._resources.list(CURRENT, parent=self._id, oldest_first=True)
        return {record["_name"]: record for record in records}

    def find(self, file_id: str) -> tuple[str, Data]:
        """Its kind and its record."""
        for kind in (CURRENT, _EARLIER):
            try:
                if (record := self._resources.get(kind, file_id))["container_id"] == self._id:
                    return kind, record
            except NotFoundError:
                continue
        raise NotFoundError(f"There is no file {file_id!r:.80} in this container.")

    def match(self, files: Sequence[Artifact], source: str, *, whole: bool) -> dict[str, Data]:
        """Stores those that are new or changed. If they are the `whole` folder, the others go."""
        before, now = self.by_name(), {}
        for file in files:
            if file.name in before and before[file.name]["_sha256"] == file.sha256:
                now[file.name] = before.pop(file.name)
            elif not names.is_clutter(file.name):
                now[file.name] = self._add(file.name, file.sha256, file.size, file.open, source)
        for name, record in before.items():
            if whole or name in now:
                if record["source"] == "assistant":
                    self._resources.put(
                        _EARLIER, record["id"], record, parent=self._id, blobs=[record["_sha256"]]
                    )
                self._resources.delete(CURRENT, record["id"])
        return now

    def clear(self) -> None:
        for kind in (CURRENT, _EARLIER):
            for record in self._resources.list(kind, parent=self._id):
                self._resources.delete(kind, record["id"])

    def _add(self, name: str, sha256: str, size: int, content: Callable[[], IO[bytes]], source: str) -> Data:
        file_id = new_id("cfile_")
        record = {
            "id": file_id,
            "object": "container.file",
            "container_id": self._id,
            "created_at": int(time.time()),
            "bytes": size,
            "path": f"{names.USUAL_WORKDIR}/{name}",
            "source": source,
            "_name": name,
            "_sha256": sha256,
        }
        self._store.blobs.keep(self._resources.holder(CURRENT, file_id), sha256, content)
        self._resources.put(CURRENT, file_id, record, parent=self._id)
        return record
