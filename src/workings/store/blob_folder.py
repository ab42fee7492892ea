"""Keeps large blobs as files."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from workings.store.blobs import CHUNK_BYTES, Readable


class BlobFolder:
    def __init__(self, root: Path, if_missing: str = "") -> None:
        self.place = str(root)
        self._root, self._if_missing = root, if_missing

    def write(self, key: str, content: Readable) -> None:
        path = self._root / key
        for folder in reversed(Path(key).parents):
            (self._root / folder).mkdir(mode=0o700, exist_ok=True)
        descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=path.name, suffix=".partial")
        try:
            with open(descriptor, "wb") as file:
                shutil.copyfileobj(content, file, CHUNK_BYTES)
                file.flush()
                os.fsync(descriptor)  # or a power cut could leave a short file under a good name
            os.replace(partial, path)
        finally:
            Path(partial).unlink(missing_ok=True)

    def open(self, key: str) -> BinaryIO:
        try:
            return (self._root / key).open("rb")
        except FileNotFoundError as error:
            raise FileNotFoundError(f"{error.strerror}. {self._if_missing}".strip()) from None

    def delete(self, key: str) -> None:
        path = self._root / key
        for file in (path, *path.parent.glob(f"{path.name}*.partial")):  # a killed writer leaves those
            file.unlink(missing_ok=True)

    def keys(self) -> Iterator[str]:
        for path in self._root.rglob("*"):
            if path.is_file() and path.suffix != ".partial":
                yield path.relative_to(self._root).as_posix()
