"""Brings a database to the current schema. Alembic is imported only when there is something to do.

A migration is a file `versions/NNNN_what.py` whose revision is its number.
"""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from workings.errors import StoreError

_FOLDER = Path(__file__).parent
_TABLES_LAST_CHANGED = "0009"


def is_current(connection: Connection, place: str) -> bool:
    if not inspect(connection).has_table("alembic_version"):
        return False
    found = connection.scalar(text("SELECT version_num FROM alembic_version"))
    known = sorted(path.name.partition("_")[0] for path in _FOLDER.glob("versions/[0-9]*.py"))
    if found is not None and found not in known:
        raise StoreError(
            f"The store in {place} was written by a newer version of workings "
            f"(schema {found}; this version knows up to {known[-1]}). "
            "Upgrade workings, or set WORKINGS_HOME or database_url to another place."
        )
    return bool(found == known[-1])


def is_readable(connection: Connection, place: str) -> bool:
    """Whether it can be read where it cannot be upgraded. It then lacks only the overview and the search."""
    version = text("SELECT max(version_num) FROM alembic_version")
    return is_current(connection, place) or (connection.scalar(version) or "") >= _TABLES_LAST_CHANGED


def upgrade(connection: Connection) -> None:
    """Runs the missing migrations inside the caller's transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")
