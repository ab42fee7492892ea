"""A store from the first migration opens whole. Its rows are spelled out, so that today's code cannot shape them."""

import hashlib
import io
import json
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from recording import record
from sqlalchemy import MetaData, NullPool, create_engine, select

from workings.settings import load_settings
from workings.store import migrations, open_store
from workings.store.backends import named_backend
from workings.trace.storage import load_trace
from workings.trace.views import query

START = 1_700_000_000_123_456_789
OWNERS = ("local", "other")
LONG, LARGE = json.dumps("printed \0\n" * 1000).encode(), b"\x89PNG" * 30_000
LONG_HASH, LARGE_HASH = (hashlib.sha256(content).hexdigest() for content in (LONG, LARGE))
RUN = {"name": "ask", "kind": "agent", "question": "Größe?", "writer": "gone", "start_ns": START}
SPAN = {"trace_id": "aa", "status": "ok", "start_ns": START, "end_ns": START + 9, "events": "[]"}
ROWS = {
    "traces": [
        RUN
        | {"id": "aa", "status": "answered", "end_ns": START + 3 * 10**9, "steps": 1, "cost": 0.25}
        | {"model": "small", "conversation_id": "talk", "revision": "f00d", "claims": 2, "flagged": 1}
        | {"input_tokens": 2**40, "output_tokens": 7},
        RUN | {"id": "bb", "status": "running"},
    ],
    "trace_tags": [{"trace_id": "aa", "tag": "old", "start_ns": START}],
    "spans": [
        SPAN | {"span_id": "1", "name": "ask", "kind": "agent", "attributes": '{"odd":"\\u0000\\udc80"}'},
        SPAN
        | {"span_id": "2", "parent_id": "1", "name": "python", "kind": "execution", "attributes": "{}"}
        | {"moved": json.dumps({"attributes": {"long": LONG_HASH}, "events": None})},
    ],
    "blobs": [
        {"sha256": LONG_HASH, "size": len(LONG), "content": LONG},
        {"sha256": LARGE_HASH, "size": len(LARGE)},
    ],
    "blob_holders": [
        {"holder": "trace:aa", "sha256": LONG_HASH},
        {"holder": "conversation:talk", "sha256": LARGE_HASH},
    ],
    "conversations": [{"id": "talk", "title": "Sizes", "updated_ns": START, "state": '{"turns":1}'}],
}


@pytest.fixture
def old_rows():
    """Writes the old store, and gives a function that reads the columns which it had."""
    settings = load_settings()
    folder = settings.home / "store"
    folder.mkdir()
    url = settings.database_url.replace("postgresql:", "postgresql+psycopg:")
    with create_engine(url or f"sqlite:///{folder}/workings.db", poolclass=NullPool).connect() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(migrations.__file__).parent))
        command.upgrade(config, "0001")
        first = MetaData()
        first.reflect(connection, only=lambda name, _: name != "alembic_version")
        assert first.tables.keys() == ROWS.keys()
        files = named_backend(settings.blob_url or (folder / "blobs").as_uri(), folder)
        for owner in OWNERS:
            for name, rows in ROWS.items():
                for row in rows:
                    connection.execute(first.tables[name].insert(), row | {"owner": owner})
            theirs = hashlib.sha256(owner.encode()).hexdigest()[:32]
            files.write(f"{theirs}/{LARGE_HASH[:2]}/{LARGE_HASH}", io.BytesIO(LARGE))
        connection.commit()

        def read():
            rows = {name: set(connection.execute(select(table))) for name, table in first.tables.items()}
            connection.rollback()
            return rows

        yield read


@pytest.fixture
def empty_database(store_kind, request, monkeypatch):
    if store_kind == "postgres":
        monkeypatch.setenv("WORKINGS_DATABASE_URL", request.getfixturevalue("postgres").new_database())


def test_it_opens_whole(empty_database, old_rows):
    before = old_rows()
    open_store()
    assert old_rows() == before
    for store in (open_store(owner=owner) for owner in OWNERS):
        slowest = store.traces.list(order="slowest")
        assert [(run.id, run.status, run.seconds) for run in slowest] == [
            ("aa", "answered", 3),
            ("bb", "died", None),
        ]
        assert store.traces.list(tags=["old"], model="small", flagged=True, min_seconds=3) == slowest[:1]
        root, step = load_trace(store, "aa").spans
        assert (root.attributes, step.attributes) == ({"odd": "\0\udc80"}, {"long": json.loads(LONG)})
        talk = store.conversations.load("last")
        assert (talk.state, store.blobs.read(*talk.blobs)) == ({"turns": 1}, LARGE)
    assert query(store, "SELECT sum(input_tokens), sum(cost) FROM traces").rows == [[2**40, 0.25]]
    new = record(store, "Next?")
    expiring = open_store(load_settings(retention_days=30), store.owner)  # it counts from the old runs' start
    assert [run.id for run in expiring.traces.list()] == [new]
    assert not store.blobs.has(LARGE_HASH)
