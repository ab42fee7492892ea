"""Chooses where large blobs go."""

import logging
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urlsplit

from workings.errors import ConfigError, StoreError
from workings.extras import needing_extra
from workings.store.blob_folder import BlobFolder
from workings.store.blobs import BlobBackend, Readable
from workings.store.database import Database

log = logging.getLogger(__name__)

_ONLY_HERE = "With no blob_url, large files stay in the home of whoever stored them."


def open_backend(database: Database, url: str) -> BlobBackend:
    own = database.folder / "blobs"
    if url:
        named = named_backend(url, database.folder)
        return _WithEarlier(named, BlobFolder(own)) if own.is_dir() else named
    if database.is_remote:
        _warn_once(database.place, own)
    return BlobFolder(own, if_missing=_ONLY_HERE if database.dialect == "postgresql" else "")


def named_backend(url: str, scratch: Path) -> BlobBackend:
    try:
        if url.startswith("s3://"):
            with needing_extra("s3", "blob_url"):
                from workings.store.blob_bucket import BlobBucket
            bucket = BlobBucket(url, scratch)
            bucket.check()
            return bucket
        if url.startswith("file:///"):
            from urllib.request import url2pathname

            folder = Path(url2pathname(urlsplit(url).path))
            folder.mkdir(mode=0o700, exist_ok=True)  # not its parents: a share may not be mounted
            return BlobFolder(folder)
    except OSError as error:
        raise StoreError(f"Cannot keep files in {url}: {error}") from error
    raise ConfigError("blob_url must look like s3://bucket/prefix or file:///shared/folder.")


@cache
def _warn_once(database: str, folder: Path) -> None:
    log.warning(
        "The store is in %s, but its large files are in %s, where other machines cannot read them. "
        "Set blob_url to s3://bucket/prefix, or to file:///folder if they all have that folder.",
        database,
        folder,
    )


class _WithEarlier:
    """What was stored before `blob_url` was set can still be read and deleted."""

    def __init__(self, current: BlobBackend, earlier: BlobBackend) -> None:
        self._current, self._earlier = current, earlier
        self.place = current.place

    def write(self, key: str, content: Readable) -> None:
        self._current.write(key, content)

    def open(self, key: str) -> BinaryIO:
        try:
            return self._earlier.open(key)
        except FileNotFoundError:
            return self._current.open(key)

    def delete(self, key: str) -> None:
        self._earlier.delete(key)
        self._current.delete(key)

    def keys(self) -> Iterator[str]:
        yield from {*self._earlier.keys(), *self._current.keys()}
