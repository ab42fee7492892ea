import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from recording import attach, finish, start_program
from sqlalchemy import create_engine
from support.stores import BESIDES_FULL_TEXT, database

from workings.errors import InputError, StoreError
from workings.settings import Settings
from workings.store import open_store, schema
from workings.trace.recorder import Recorder
from workings.trace.runs import run_of
from workings.trace.storage import load_trace


def layout(connection):
    """What Alembic's comparison leaves out: primary keys, and the conditions of partial indexes."""
    keys = "SELECT m.name, c.name, c.pk FROM sqlite_master m, pragma_table_info(m.name) c WHERE c.pk"
    indexes = "SELECT sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL"
    rows = {*connection.exec_driver_sql(keys), *connection.exec_driver_sql(indexes)}
    return {tuple(row) for row in rows if not row[0].startswith(("alembic_version", "trace_words_index"))}


@pytest.mark.sqlite_only
def test_the_migrations_build_the_schema():
    direct = create_engine("sqlite://")
    schema.metadata.create_all(direct)
    with database().read() as migrated, direct.connect() as expected:
        context = MigrationContext.configure(
            migrated, opts={"compare_server_default": True, **BESIDES_FULL_TEXT}
        )
        assert compare_metadata(context, schema.metadata) == []
        assert layout(migrated) == layout(expected)
        assert migrated.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


@pytest.mark.sqlite_only
def test_every_key_starts_with_the_owner():
    assert {next(iter(table.primary_key)).name for table in schema.metadata.tables.values()} == {"owner"}


@pytest.mark.sqlite_only
def test_heavy_libraries_are_imported_only_when_needed(store):
    finish(
        start_program("""
        import workings.trace, workings.cli.traces
        assert not {"sqlalchemy", "opentelemetry", "rich"} & sys.modules.keys()
        Recorder(open_store()).start("run", "agent").end()
        assert not {"alembic", "opentelemetry", "psycopg", "boto3"} & sys.modules.keys()
        """)
    )


def test_a_store_from_a_newer_version_is_refused(store):
    with database().write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match=r"newer version of workings .*9999"):
        database().migrate()


@pytest.mark.sqlite_only
def test_an_unusable_home_is_named(tmp_path):
    (tmp_path / "file").write_text("")
    with pytest.raises(StoreError, match="Set WORKINGS_HOME"):
        open_store(Settings(home=tmp_path / "file"))
    (tmp_path / "store").mkdir()
    (tmp_path / "store" / "workings.db").write_text("not a database " * 100)
    with pytest.raises(StoreError, match="file is not a database"):
        open_store(Settings(home=tmp_path))


@pytest.mark.parametrize("owner", ["", "a\0b", 7, "x" * 201])
@pytest.mark.sqlite_only
def test_a_bad_owner_is_refused(owner):
    with pytest.raises(InputError, match="owner"):
        open_store(owner=owner)


@pytest.mark.sqlite_only
def test_files_are_private(tmp_path):
    with Recorder(open_store(Settings(home=tmp_path / "new"))).start("run", "agent") as span:
        attach(span, "big", b"x" * 200_000)
        paths = [tmp_path / "new", *(tmp_path / "new").rglob("*")]
        assert len(paths) > 8
        assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_a_failed_write_leaves_nothing_and_the_next_one_works(store):
    with pytest.raises(KeyboardInterrupt), database().write():
        store.conversations.save("lost", {})
        raise KeyboardInterrupt
    store.conversations.save("kept", {})
    assert [saved.id for saved in store.conversations.list()] == ["kept"]


def test_processes_and_threads_share_a_new_store(store_kind, request, monkeypatch):
    if store_kind == "postgres":
        monkeypatch.setenv("WORKINGS_DATABASE_URL", request.getfixturevalue("postgres").new_database())
    code = """
        from concurrent.futures import ThreadPoolExecutor
        import alembic.command, workings.store.traces
        print(flush=True); input()
        def work(_):
            store = open_store()
            with Recorder(store).start("run", "agent") as root:
                for step in range(25):
                    root.child("cell", "execution").end()
                    store.traces.list(limit=2)
        list(ThreadPoolExecutor(4).map(work, range(4)))
        """
    programs = [start_program(code) for _ in range(3)]
    for program in programs:
        program.stdout.readline()
    for program in programs:
        print(file=program.stdin, flush=True)
    for program in programs:
        finish(program)
    assert [(run.status, run.steps) for run in open_store().traces.list()] == [("no_answer", 25)] * 12


def test_threads_share_one_trace(store):
    with Recorder(store).start("run", "agent") as root, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: root.child("cell", "execution").end(), range(200)))
    assert store.traces.list()[0].steps == len(run_of(load_trace(store, "last")).steps) == 200


@pytest.mark.sqlite_only
def test_a_forked_child_goes_on_writing_after_its_parent_has_gone(store):
    """With connections carried over the fork, the parent's exit would delete the log under the child."""
    path = database().folder / "workings.db"
    database().pause()  # a connection of ours would keep the log alive, and hide the fault
    try:
        out, _ = finish(
            start_program("""
            import threading
            recorder = Recorder(open_store())
            stop = threading.Event()
            def keep_busy():
                while not stop.is_set():
                    recorder.store.conversations.save("busy", recorder.store.conversations.list()[:0])
            busy = threading.Thread(target=keep_busy); busy.start()
            recorder.start("parent", "agent").end()
            (gone, alive), (begun, tell) = os.pipe(), os.pipe()
            if os.fork() == 0:
                os.close(alive)
                root = recorder.start("child", "agent")
                os.write(tell, b".")
                os.read(gone, 1)
                root.child("cell", "execution").end()
                print("written", flush=True)
                os._exit(0)
            os.read(begun, 1)
            stop.set(); busy.join()
            from workings.store.opening import _recent
            _recent[0].pause()
            """)
        )
    finally:
        database().resume()
    assert out == "written\n"
    assert [(run.name, run.steps) for run in store.traces.list()] == [("child", 1), ("parent", 0)]
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
