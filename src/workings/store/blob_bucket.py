"""Keeps large blobs in an S3 bucket. The endpoint and the credentials are wherever boto3 finds them."""

import io
import itertools
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, BinaryIO

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from workings.errors import ConfigError, StoreError
from workings.store.blobs import CHUNK_BYTES, Readable

PART_BYTES = 16 << 20
_PARTS_A_SIZE = 1000  # then they double, since an upload has at most 10,000
_URL = re.compile(r"s3://([\w.-]+)(?:/([^?#]*))?")
_CONFIG = Config(
    connect_timeout=5,
    max_pool_connections=32,
    retries={"mode": "standard"},
    # Not every S3 server has the newer checksums.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)


class BlobBucket:
    def __init__(self, url: str, scratch: Path) -> None:
        if not (parts := _URL.fullmatch(url)):
            raise ConfigError("blob_url must look like s3://bucket/prefix, with no credentials in it.")
        self.place = url
        self._bucket = parts[1]
        self._prefix = "".join(f"{name}/" for name in (parts[2] or "").split("/") if name)
        self._scratch = scratch

    def check(self) -> None:
        """Once a process, so that a wrong setting stops a run before it starts, not at its first large file."""
        with _client() as s3:
            _look_once(s3, self._bucket, self._prefix)

    def write(self, key: str, content: Readable) -> None:
        where = self._where(key)
        with _client() as s3, tempfile.SpooledTemporaryFile(CHUNK_BYTES, dir=str(self._scratch)) as part:
            if _refill(part, content, PART_BYTES) < PART_BYTES:
                s3.put_object(**where, Body=part)
                return
            upload = where | {"UploadId": s3.create_multipart_upload(**where)["UploadId"]}
            try:
                sent = []
                for number in itertools.count(1):
                    tag = s3.upload_part(**upload, PartNumber=number, Body=part)["ETag"]
                    sent.append({"PartNumber": number, "ETag": tag})
                    if not _refill(part, content, PART_BYTES << number // _PARTS_A_SIZE):
                        break
                s3.complete_multipart_upload(**upload, MultipartUpload={"Parts": sent})
            except BaseException:
                with suppress(BotoCoreError, ClientError):
                    s3.abort_multipart_upload(**upload)
                raise

    def open(self, key: str) -> BinaryIO:
        return io.BufferedReader(_Download(self._where(key)), 64 << 10)

    def delete(self, key: str) -> None:
        where = self._where(key)
        with _client() as s3:
            s3.delete_object(**where)
            with suppress(ClientError):  # a killed writer's parts; listing them is a permission of its own
                begun = s3.list_multipart_uploads(Bucket=self._bucket, Prefix=where["Key"])
                for upload in begun.get("Uploads", ()):
                    s3.abort_multipart_upload(**where, UploadId=upload["UploadId"])

    def keys(self) -> Iterator[str]:
        with _client() as s3:
            for page in s3.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=self._prefix
            ):
                names = (each["Key"] for each in page.get("Contents", ()))
                yield from (name.removeprefix(self._prefix) for name in names if not name.endswith("/"))

    def _where(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}


class _Download(io.RawIOBase):
    """One response while it is read in order. After a seek or a break, a new one from that place."""

    def __init__(self, where: dict[str, str]) -> None:
        self._where = where
        self._body: Any = None
        with _client() as s3:
            response = s3.get_object(**where)
        self._body, self._size = response["Body"], int(response["ContentLength"])
        self._position = self._body_position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(f"Cannot seek to {position}")
        self._position = position
        return position

    def readinto(self, buffer: Any, /) -> int:
        chunk = self._next(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._next(CHUNK_BYTES), b""))

    def close(self) -> None:
        self._hang_up()
        super().close()

    def _next(self, size: int) -> bytes:
        if not size or self._position >= self._size:
            return b""
        with suppress(OSError):  # a server hangs up on a slow reader
            return self._fetch(size)
        self._hang_up()
        try:
            return self._fetch(size)
        except OSError as error:
            raise StoreError(
                "Cannot read s3://{Bucket}/{Key}: ".format(**self._where) + str(error)
            ) from error

    def _fetch(self, size: int) -> bytes:
        with _client() as s3:
            if self._body is None or self._body_position != self._position:
                self._hang_up()
                self._body = s3.get_object(**self._where, Range=f"bytes={self._position}-")["Body"]
            chunk: bytes = self._body.read(size)
        if not chunk:
            raise OSError("The response ended early.")
        self._position = self._body_position = self._position + len(chunk)
        return chunk

    def _hang_up(self) -> None:
        body, self._body = self._body, None
        if body is not None:
            body.close()


@lru_cache(maxsize=8)
def _look_once(s3: Any, bucket: str, prefix: str) -> None:
    s3.list_objects_v2(Bucket=bucket, Prefix=prefix, MaxKeys=1)


def _refill(part: IO[bytes], content: Readable, size: int) -> int:
    part.seek(0)
    part.truncate()
    filled = 0
    while filled < size and (chunk := content.read(min(CHUNK_BYTES, size - filled))):
        filled += part.write(chunk)
    part.seek(0)
    return filled


@contextmanager
def _client() -> Iterator[Any]:
    """Within it, boto3's errors are OSErrors."""
    variables = tuple((name, os.environ[name]) for name in os.environ if name.startswith("AWS_"))
    try:
        yield _new_client(os.getpid(), variables)
    except ClientError as error:
        is_missing = error.response.get("Error", {}).get("Code") == "NoSuchKey"
        raise (FileNotFoundError if is_missing else OSError)(str(error)) from error
    except BotoCoreError as error:
        raise OSError(str(error)) from error


@lru_cache(maxsize=2)
def _new_client(_pid: int, _variables: object) -> Any:
    """Slow to make, so it is kept: but not across a fork, or a change of credentials."""
    try:
        return boto3.Session().client("s3", config=_CONFIG)
    except ValueError as error:  # a bad endpoint
        raise OSError(str(error)) from error
