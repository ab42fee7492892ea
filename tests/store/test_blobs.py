import hashlib
import io
import math
import tracemalloc

import pytest
from support.stores import backend, large_blobs

from workings.errors import InputError, NotFoundError, StoreError
from workings.store import open_store

LARGE = bytes(range(256)) * 1000


class Trickle(io.BytesIO):
    def read(self, size=-1):
        return super().read(min(size, 1000))


@pytest.mark.parametrize("content", [b"", b"small", LARGE[:65536], LARGE[:65537], LARGE], ids=len)
def test_content_comes_back_by_its_hash(store, content):
    sha256 = hashlib.sha256(content).hexdigest()
    assert not store.blobs.has(sha256)
    assert store.blobs.put(Trickle(content), sha256) == sha256
    assert store.blobs.put(Trickle(content)) == store.blobs.put(content) == sha256
    assert store.blobs.read(sha256) == content
    assert len(large_blobs()) == (len(content) > 65536)


@pytest.mark.parametrize("content", [b"small", LARGE], ids=len)
def test_content_with_the_wrong_hash_is_not_stored(store, content):
    with pytest.raises(InputError, match="has the hash"):
        store.blobs.put(io.BytesIO(content), "0" * 64)
    assert not store.blobs.has("0" * 64)
    assert large_blobs() == []
    assert not list(store.settings.home.rglob("*.partial"))


def test_a_hash_cannot_name_a_path(store):
    with pytest.raises(InputError, match="not a SHA-256"):
        store.blobs.put(LARGE, "../escape")
    with pytest.raises(NotFoundError):
        store.blobs.open("../workings.db")


def test_a_large_file_is_never_whole_in_memory(store, tmp_path):
    store.blobs.put(LARGE)  # which loads the back end's libraries
    with (tmp_path / "large").open("w+b") as file:
        file.truncate(24 << 20)
        tracemalloc.start()
        store.blobs.put(file)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 8 << 20


def test_a_lost_file_is_reported(store):
    sha256 = store.blobs.put(LARGE)
    backend().delete(*backend().keys())
    with pytest.raises(StoreError, match="cannot be read"):
        store.blobs.read(sha256)


@pytest.mark.parametrize("content", [b"small", LARGE], ids=len)
def test_another_owner_gets_nothing_from_a_hash(store, content):
    sha256 = store.blobs.put(content)
    other = open_store(owner="other")
    with pytest.raises(InputError):
        other.blobs.put(b"a claim to have it", sha256)
    with pytest.raises(NotFoundError):
        other.conversations.save("mine", {}, blobs=[sha256])
    with pytest.raises(NotFoundError):
        other.blobs.open(sha256)


def test_a_conversation_is_kept_exactly_and_privately(store):
    state = {"text": "sk-" + "a1" * 20 + "\0\udc80", "limit": math.inf}
    first, second = store.blobs.put(b"first"), store.blobs.put(b"second")
    store.conversations.save("abc1", {}, title="Sales", blobs=[first])
    store.conversations.save("abd2", {}, title="Costs")
    store.conversations.save("abc1", state, blobs=[second])

    saved = store.conversations.load("abc")
    assert (saved.id, saved.title, saved.state, saved.blobs) == ("abc1", "Sales", state, (second,))
    assert store.conversations.load("last") == saved
    assert [listed.title for listed in store.conversations.list()] == ["Sales", "Costs"]
    assert open_store(owner="other").conversations.list() == []
    with pytest.raises(NotFoundError):
        open_store(owner="other").conversations.load("abc1")
    with pytest.raises(InputError, match="More than one conversation"):
        store.conversations.load("ab")
    with pytest.raises(InputError, match="must be JSON data"):
        store.conversations.save("abc1", {"file": b"bytes"})
