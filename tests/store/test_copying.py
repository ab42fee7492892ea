"""`workings copy-store`."""

import json
import signal
import sqlite3
from contextlib import closing
from functools import partial

import psycopg
import pytest
from recording import record, start_program, workings
from support.filled_store import LARGE, fill

from workings.errors import StoreError
from workings.settings import Settings, load_settings
from workings.store import copying, open_store
from workings.store.opening import open_database
from workings.trace.storage import load_trace

pytestmark = pytest.mark.sqlite_only
OWNERS = ("local", "Ann")


@pytest.fixture
def home():
    for owner in OWNERS:
        fill(open_store(owner=owner))
    return load_settings().home


@pytest.fixture
def copy(home, database_url, blob_url, monkeypatch, capsys):
    words = ("copy-store", "--database-url", database_url, "--blob-url", blob_url)
    return partial(workings, monkeypatch, capsys, *words)


def source_rows(home):
    """Of every table that the file has, whatever the code knows of."""
    with closing(sqlite3.connect(home / "store" / "workings.db")) as source:
        names = [name for (name,) in source.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        names = [name for name in names if not name.startswith("trace_words_index")]  # SQLite's own
        return {name: set(source.execute(f"SELECT * FROM {name}")) for name in names}


def target_rows(url):
    with psycopg.connect(url) as target:
        names = target.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
        return {name: set(target.execute(f"SELECT * FROM {name}")) for (name,) in names}


def has_no_data(url):
    return [name for name, rows in target_rows(url).items() if rows] == ["alembic_version"]


def test_the_store_that_is_copied_here_has_rows_in_every_table(home):
    empty = [name for name, rows in source_rows(home).items() if not rows]
    assert empty == [], "Add rows in support/filled_store.py, so that copying the table is tested."


@pytest.mark.slow
def test_every_row_and_file_arrives_and_the_source_is_untouched(
    copy, home, database_url, blob_url, s3, tmp_path
):
    open_database(home / "store").close()
    files = {
        path: path.read_bytes() for path in [home / "store/workings.db", *home.glob("store/blobs/*/*/*")]
    }
    done = copy()
    assert done.returncode == 0 and all(line.startswith("Copying ") for line in done.stderr.splitlines())
    assert (
        "Copied, and verified" in done.stdout and "(2 traces)" in done.stdout and "canary" not in done.stdout
    )
    assert {path: path.read_bytes() for path in files} == files
    assert target_rows(database_url) == source_rows(home)
    assert sorted(map(s3.read, s3.keys(blob_url))) == sorted(list(files.values())[1:])

    again = json.loads(copy("--json").stdout)
    assert (again["already_there"], again["large_blobs"], again["rows"]["spans"]) == (True, 4, 6)
    for owner in OWNERS:
        there = open_store(Settings(home=tmp_path, database_url=database_url, blob_url=blob_url), owner)
        assert load_trace(there, "last") == load_trace(open_store(owner=owner), "last")

    there = open_store(Settings(home=home, database_url=database_url, blob_url=blob_url))
    there.deletion.delete([there.traces.resolve("last")])
    assert {path: path.read_bytes() for path in files} == files


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["Copying large file 3", "Copying traces"])
def test_a_killed_copy_is_run_again(copy, home, database_url, blob_url, s3, moment):
    killed = start_program(f"""
        from workings.settings import load_settings
        from workings.store.copying import copy_store
        def progress(text):
            if text.startswith({moment!r}):
                print(flush=True); input()
        copy_store(load_settings(), {database_url!r}, {blob_url!r}, progress)
        """)
    assert killed.stdout.readline() == "\n", killed.communicate()
    assert "Another copy" in copy().stderr
    killed.send_signal(signal.SIGKILL)
    killed.communicate()
    assert has_no_data(database_url) and s3.keys(blob_url) and list(home.rglob("*snapshot*"))
    assert copy().returncode == 0
    assert (target_rows(database_url), len(s3.keys(blob_url))) == (source_rows(home), 4)
    assert list(home.rglob("*snapshot*")) == []


@pytest.mark.slow
def test_a_database_with_other_data_is_refused(copy, database_url, blob_url, s3, tmp_path):
    record(open_store(Settings(home=tmp_path, database_url=database_url), "somebody"), "Mine")
    before = target_rows(database_url)
    refused = copy()
    assert (refused.returncode, "Name an empty database" in refused.stderr) == (2, True)
    assert (target_rows(database_url), s3.keys(blob_url)) == (before, [])


@pytest.mark.slow
def test_a_place_with_other_files_is_refused(copy, database_url, blob_url, s3, tmp_path):
    open_store(Settings(home=tmp_path, blob_url=blob_url), "somebody").blobs.put(LARGE)
    refused = copy()
    assert (refused.returncode, "Name an empty place" in refused.stderr) == (2, True)
    assert has_no_data(database_url) and len(s3.keys(blob_url)) == 1


@pytest.mark.slow
def test_a_copy_that_differs_keeps_no_row(home, postgres, database_url, blob_url):
    postgres.run(
        """CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.note = 0; RETURN NEW; END';
        CREATE TRIGGER spoil BEFORE INSERT ON reviews FOR EACH ROW EXECUTE FUNCTION spoil()""",
        database_url,
    )
    with pytest.raises(StoreError, match="copy of reviews differs"):
        copying.copy_store(load_settings(), database_url, blob_url, print)
    assert has_no_data(database_url)


@pytest.mark.slow
def test_lost_and_damaged_files_are_named_and_the_rest_is_copied(copy, home, database_url, blob_url, s3):
    lost, damaged, *whole = home.glob("store/blobs/*/*/*")
    lost.unlink()
    damaged.write_text("damaged")
    done = copy()
    assert (done.returncode, lost.name in done.stderr, damaged.name in done.stderr) == (1, True, True)
    assert (target_rows(database_url), len(s3.keys(blob_url))) == (source_rows(home), len(whole))


@pytest.mark.slow
def test_an_older_store_is_copied_and_stays_as_it_was(copy, home, postgres, database_url):
    open_database(home / "store").close()
    with closing(sqlite3.connect(home / "store" / "workings.db")) as source:
        source.executescript("""DROP INDEX traces_by_duration; DROP INDEX traces_by_cost; DROP INDEX traces_failed;
            DROP TABLE chores; DROP TABLE tallies; DROP TABLE tallied; DROP TABLE trace_causes;
            DROP TABLE trace_words; DROP TABLE trace_words_index;
            ALTER TABLE traces DROP took_ns; UPDATE alembic_version SET version_num = '0008'""")
    before = source_rows(home)
    assert copy().returncode == 0
    assert postgres.run("SELECT count(took_ns) FROM traces", database_url) == [(2,)]
    assert source_rows(home) == before


def test_it_needs_a_target_and_a_source(monkeypatch, capsys):
    assert "give --database-url" in workings(monkeypatch, capsys, "copy-store").stderr
    monkeypatch.setenv("WORKINGS_DATABASE_URL", "postgresql://127.0.0.1:9/unused")
    assert "There is no SQLite store" in workings(monkeypatch, capsys, "copy-store").stderr
