"""Looks inside the store that the settings name."""

import time

from workings.settings import load_settings
from workings.store.backends import open_backend
from workings.store.opening import open_database

BESIDES_FULL_TEXT = {"include_name": lambda name, *_: not (name or "").startswith("trace_words_index")}
"""Options for Alembic's comparison: each database has its own form of that index."""


def database():
    settings = load_settings()
    return open_database(settings.home / "store", settings.database_url)


def backend():
    return open_backend(database(), load_settings().blob_url)


def large_blobs() -> list[bytes]:
    contents = []
    for key in backend().keys():  # noqa: SIM118
        with backend().open(key) as content:
            contents.append(content.read())
    return contents


def rows_as_bytes() -> bytes:
    from workings.store.schema import metadata

    with database().read() as connection:
        return repr([connection.execute(table.select()).all() for table in metadata.sorted_tables]).encode()


def eventually(condition) -> None:
    """A server learns of a closed connection a moment after its process has ended."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
