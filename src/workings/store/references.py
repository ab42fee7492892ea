"""Finds the row that a person means: by its id, the start of its id, or `last`."""

from typing import Any

from sqlalchemy import Column, Row, select

from workings.errors import InputError, NotFoundError
from workings.store.database import Database, plain


def find(database: Database, owner: str, reference: str, time: Column[Any], noun: str) -> Row[Any]:
    """`time` is the column that says which row is the last, and its table is the one searched."""
    table = time.table
    query = select(table).where(table.c.owner == owner)
    prefix = plain(reference.strip())
    with database.read() as connection:
        if prefix == "last":
            newest = connection.execute(query.order_by(time.desc(), table.c.id.desc()).limit(1)).first()
            if newest is None:
                raise NotFoundError(f"There are no {noun}s yet.")
            return newest
        # Ids with the prefix sort right after it, so this needs only the key's index.
        nearest = connection.execute(query.where(table.c.id >= prefix).order_by(table.c.id).limit(2)).all()
    found = [row for row in nearest if prefix and row.id.startswith(prefix)]
    if not found:
        raise NotFoundError(f"There is no {noun} {reference!r:.80}.")
    if len(found) > 1 and found[0].id != prefix:
        raise InputError(f"More than one {noun} starts with {prefix!r}: {found[0].id}, {found[1].id}...")
    return found[0]
