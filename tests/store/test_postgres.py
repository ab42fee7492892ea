"""What only a database server can get wrong."""

import os
import socket
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from recording import finish, record, start_program
from support.postgres import PASSWORD
from support.stores import BESIDES_FULL_TEXT, database, eventually, rows_as_bytes

from workings.errors import ConfigError, LimitError, StoreError
from workings.settings import Settings, load_settings
from workings.store import migrations, open_store, schema
from workings.store.postgres import connector
from workings.trace.recorder import Recorder
from workings.trace.storage import load_trace
from workings.trace.views import query

pytestmark = [pytest.mark.slow, pytest.mark.sqlite_only]  # each names its own database
OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"


@pytest.fixture
def store(database_url, monkeypatch):
    monkeypatch.setenv("WORKINGS_DATABASE_URL", database_url)
    return open_store()


def refusal(url, kind=StoreError):
    """All that a user could see of it, with the errors that led to it."""
    with pytest.raises(kind) as raised:
        open_store(load_settings(database_url=url))
    assert "canary" not in "".join(traceback.format_exception(raised.value))
    return str(raised.value)


def test_the_migrations_build_the_schema(postgres, monkeypatch):
    upgrade, differences = migrations.upgrade, []

    def upgrade_and_inspect(connection):
        upgrade(connection)
        differences.append(
            compare_metadata(MigrationContext.configure(connection, opts=BESIDES_FULL_TEXT), schema.metadata)
        )

    monkeypatch.setattr(migrations, "upgrade", upgrade_and_inspect)
    monkeypatch.setenv("WORKINGS_DATABASE_URL", postgres.new_database())
    with database().read() as connection:
        assert differences == [[]]
        kinds = "SELECT data_type, collation_name FROM information_schema.columns WHERE table_name = ANY(%s)"
        found = set(connection.exec_driver_sql(kinds, (list(schema.metadata.tables),)))
    assert found == {
        ("text", "C"),
        *((kind, None) for kind in ("bigint", "boolean", "bytea", "double precision")),
    }


@pytest.mark.parametrize(
    "url",
    [
        "mysql://me:canary@127.0.0.1:9/db",
        "host=127.0.0.1 port=9 password=canary",
        "postgresql://me:x@canary@127.0.0.1:9/db",
        "postgresql://me:x/canary@127.0.0.1:9/db",
        "postgresql://me:canary%zz@127.0.0.1:9/db",
        "postgresql://localhost:canary/db",
        "postgresql://me:canary@127.0.0.1:9/db?nonsense=1",
    ],
)
def test_a_malformed_url_is_refused_and_not_shown(url):
    assert "database_url must look like" in refusal(url, ConfigError)


def test_a_database_that_cannot_be_used_is_named_without_its_password(postgres):
    url = postgres.url("postgres")
    assert "password authentication failed" in refusal(url.replace("canary", "canary-wrong"))
    assert 'database "absent" does not exist' in refusal(postgres.url("absent"))
    ascii_only = postgres.new_database("TEMPLATE template0 ENCODING SQL_ASCII LOCALE_PROVIDER libc")
    assert "must have the encoding UTF8" in refusal(ascii_only)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{silent.getsockname()[1]}/db"
        message = refusal(f"postgresql://me@{place}?password=canary")
        assert f"postgresql://{place}" in message and "Connection refused" in message
        silent.listen()
        assert "timeout" in refusal(f"postgresql://me:canary@{place}?connect_timeout=2")


def test_a_missing_extra_is_named(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("workings.store.postgres")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "pip install 'workings[postgres]'" in refusal("postgresql://me:canary@127.0.0.1:9/db", ConfigError)


def test_the_password_is_in_no_trace(store, database_url):
    record(store, f"Why does {database_url} fail?", output=f"It is {PASSWORD}, and not sparrow.")
    stored = rows_as_bytes()
    assert b"sparrow" in stored and b"canary" not in stored
    assert "canary" not in repr(store) + repr(store.settings) + store.place


def test_an_id_too_long_to_index_is_refused(store):
    with pytest.raises(LimitError, match="too long for PostgreSQL"):
        store.conversations.save(os.urandom(4000).hex(), {})


def test_a_query_says_when_fetching_its_rows_took_all_of_its_time(store, database_url):
    with psycopg.connect(database_url) as other:
        other.execute("LOCK TABLE spans")
        assert query(store, "SELECT count(*) FROM traces", timeout=60).rows == [[0]]
        with pytest.raises(LimitError, match="being fetched from PostgreSQL"):
            query(store, "SELECT count(*) FROM spans", timeout=2)
    assert list(database().folder.iterdir()) == []


def test_a_run_goes_on_after_its_connections_were_dropped(store, postgres, database_url, tmp_path):
    elsewhere = open_store(Settings(home=tmp_path, database_url=database_url))
    with Recorder(store).start("run", "agent") as root:
        postgres.run(f"SELECT pg_terminate_backend(pid, 60000) {OTHERS}", database_url)
        root.child("cell", "execution").end()
        eventually(lambda: elsewhere.traces.list()[0].status == "running")  # it may have seemed dead
    assert [(run.status, run.steps) for run in elsewhere.traces.list()] == [("no_answer", 1)]


def test_a_span_is_stored_though_its_own_write_was_cut(store, postgres, database_url):
    waiting = f"SELECT pg_terminate_backend(pid) {OTHERS} AND wait_event = 'advisory'"
    with Recorder(store).start("run", "agent") as root, ThreadPoolExecutor(1) as pool:
        with store.traces.transaction():
            saving = pool.submit(root.child, "cell", "execution")
            eventually(lambda: postgres.run(waiting, database_url))
        saving.result().end()
    assert len(load_trace(store, "last").spans) == 2


def test_a_write_waits_for_a_restart_but_not_for_ever(store, postgres, monkeypatch):
    with Recorder(store).start("run", "agent") as root, ThreadPoolExecutor(1) as pool:
        postgres.stop()
        try:
            monkeypatch.setattr(connector, "RESTART_SECONDS", 0)
            with pytest.raises(StoreError, match=r"Cannot use the store in postgresql://127\.0\.0\.1"):
                store.traces.list()
            monkeypatch.setattr(connector, "RESTART_SECONDS", 120)
            saving = pool.submit(root.child, "cell", "execution")
        finally:
            postgres.start()
        saving.result().end()
    assert [(run.status, run.steps) for run in store.traces.list()] == [("no_answer", 1)]


def test_a_writer_that_leaves_keeps_no_thread_and_no_lock(store):
    def holders():
        return [thread for thread in threading.enumerate() if thread.name == "workings-presence"]

    presence = database().presence
    writer = presence.writer()
    assert len(holders()) == 1  # none of an earlier test's
    presence.leave()
    eventually(lambda: not holders() and not presence.is_alive(writer))
    assert presence.writer() != writer


def test_a_forked_child_has_connections_of_its_own(store):
    finish(
        start_program("""
        recorder = Recorder(open_store())
        with recorder.start("parent", "agent") as root:
            if (child := os.fork()) == 0:
                root = recorder.start("child", "agent")
            for _ in range(20):
                root.child("cell", "execution").end()
            if child == 0:
                os._exit(0)
            assert os.wait()[1] == 0
        """)
    )
    expected = [("child", "died", 20), ("parent", "no_answer", 20)]
    eventually(lambda: [(run.name, run.status, run.steps) for run in store.traces.list()] == expected)
