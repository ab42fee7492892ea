"""Large blobs in S3, or in a folder that `blob_url` names."""

import io
import random
import socket
import sys

import pytest
from support.filled_store import LARGE
from support.s3 import BUCKET

from workings.errors import ConfigError, InputError, StoreError
from workings.settings import load_settings
from workings.store import open_store

pytestmark = [pytest.mark.slow, pytest.mark.sqlite_only]


def blobs_at(url):
    return open_store(load_settings(blob_url=url)).blobs


def test_a_file_of_several_parts_is_stored_whole_or_not_at_all(blob_url, s3, monkeypatch):
    monkeypatch.setattr("workings.store.blob_bucket.PART_BYTES", 5 << 20)
    blobs, content = blobs_at(blob_url), random.Random(0).randbytes(11 << 20)
    with pytest.raises(InputError, match="has the hash"):
        blobs.put(io.BytesIO(content), "0" * 64)
    assert s3.keys(blob_url) == s3.client.list_multipart_uploads(Bucket=BUCKET).get("Uploads", []) == []
    with blobs.open(blobs.put(content)) as stored:
        assert stored.read() == content
        for place in (9 << 20, 3, len(content) - 2, len(content)):
            stored.seek(place)
            assert stored.read(5) == content[place : place + 5]


def test_a_download_goes_on_after_its_connection_broke(blob_url):
    blobs, content = blobs_at(blob_url), LARGE * 100
    with blobs.open(blobs.put(content)) as stored:
        start = stored.read(10)
        stored.raw._body._raw_stream.connection.sock.shutdown(socket.SHUT_RDWR)
        assert start + stored.read() == content


def test_a_place_that_cannot_be_used_is_named_when_the_store_opens(blob_url, monkeypatch, tmp_path):
    def refusal(url):
        with pytest.raises(StoreError, match=f"Cannot keep files in {url}") as raised:
            blobs_at(url)
        assert "canary" not in str(raised.value)
        return str(raised.value)

    assert "NoSuchBucket" in refusal("s3://absent/prefix")
    assert "No such file" in refusal((tmp_path / "unmounted" / "blobs").as_uri())
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "canary-wrong")
    assert "SignatureDoesNotMatch" in refusal(blob_url)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
        assert "Could not connect" in refusal(blob_url)


@pytest.mark.parametrize("url", ["s3://key:canary@bucket", "s3://", "https://canary", "file://canary"])
def test_a_malformed_url_is_refused_and_not_shown(url):
    with pytest.raises(ConfigError, match="blob_url must look like") as raised:
        blobs_at(url)
    assert "canary" not in str(raised.value)


def test_a_missing_extra_is_named(blob_url, monkeypatch):
    monkeypatch.delitem(sys.modules, "workings.store.blob_bucket", raising=False)
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(ConfigError, match=r"pip install 'workings\[s3\]'"):
        blobs_at(blob_url)


def test_files_from_before_the_setting_are_still_read(tmp_path):
    earlier = blobs_at("").put(LARGE)
    blobs = blobs_at((tmp_path / "shared").as_uri())
    later = blobs.put(LARGE * 2)
    assert (blobs.read(earlier), blobs.read(later)) == (LARGE, LARGE * 2)
    assert [path.name for path in tmp_path.glob("shared/*/*/*")] == [later]
