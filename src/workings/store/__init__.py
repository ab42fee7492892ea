"""The database, its migrations and the blobs. SQLAlchemy is imported when a store is first opened."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from workings.errors import InputError
from workings.settings import Settings, load_settings

if TYPE_CHECKING:
    from workings.store.blobs import Blobs
    from workings.store.chores import Chores
    from workings.store.conversations import Conversations
    from workings.store.deletion import Deletion
    from workings.store.evaluations import Evaluations
    from workings.store.grades import Grades
    from workings.store.journals import Journals
    from workings.store.resources import Resources
    from workings.store.responses import Responses
    from workings.store.retention import Retention
    from workings.store.sql import Queries
    from workings.store.tallies import Tallies
    from workings.store.tasks import Tasks
    from workings.store.traces import Traces
    from workings.store.words import Words
    from workings.store.workspaces import Workspaces

KEEPER = "(keys)"
"""The owner of what is the operator's: keys, their limits and webhooks. No key can have this name."""
_OWNER_CHARACTERS = 200


@dataclass(frozen=True)
class Store:
    """One owner's view of the data. Any thread may use it, and it needs no closing."""

    owner: str
    settings: Settings = field(repr=False)
    blobs: "Blobs"
    traces: "Traces"
    conversations: "Conversations"
    workspaces: "Workspaces"
    grades: "Grades"
    evaluations: "Evaluations"
    journals: "Journals"
    tasks: "Tasks"
    resources: "Resources"
    responses: "Responses"
    chores: "Chores"
    tallies: "Tallies"
    words: "Words"
    size: Callable[[], int] = field(repr=False)
    """Roughly, in bytes. It reads all of the owner's rows."""
    queries: "Queries"
    deletion: "Deletion"
    retention: "Retention"
    check: Callable[[], None] = field(repr=False)
    """Raises a StoreError if no run could be recorded now."""
    place: str = ""
    """The folder, or the database's URL with no user or password."""
    passwords: tuple[str, ...] = field(default=(), repr=False)
    """Those of `database_url`, to be kept out of traces."""


def open_store(settings: Settings | None = None, owner: str | None = None) -> Store:
    """The store that the settings name, made or upgraded if need be. Opening it again is cheap."""
    from workings.store.backends import open_backend
    from workings.store.blobs import Blobs
    from workings.store.chores import Chores
    from workings.store.conversations import Conversations
    from workings.store.deletion import Deletion
    from workings.store.evaluations import Evaluations
    from workings.store.grades import Grades
    from workings.store.journals import Journals
    from workings.store.opening import open_database
    from workings.store.resources import Resources
    from workings.store.responses import Responses
    from workings.store.retention import Retention
    from workings.store.sizes import size_of
    from workings.store.sql import Queries
    from workings.store.tallies import Tallies
    from workings.store.tasks import Tasks
    from workings.store.traces import Traces
    from workings.store.words import Words
    from workings.store.workspaces import Workspaces

    settings = settings or load_settings()
    owner = settings.owner if owner is None else owner
    if not isinstance(owner, str) or not 0 < len(owner) <= _OWNER_CHARACTERS or not owner.isprintable():
        raise InputError(f"An owner must be 1 to {_OWNER_CHARACTERS} printable characters, not {owner!r}.")
    database = open_database(Path(settings.home, "store").absolute(), settings.database_url)
    backend = open_backend(database, settings.blob_url)
    blobs = Blobs(database, backend, owner)
    shared = (database, blobs, owner)
    traces = Traces(*shared)
    retention = Retention(database, backend, settings.retention_days)
    retention.apply()
    return Store(
        owner,
        settings,
        blobs,
        traces,
        Conversations(*shared),
        Workspaces(*shared),
        Grades(database, owner),
        Evaluations(database, owner),
        Journals(*shared),
        Tasks(database, owner),
        Resources(*shared),
        Responses(*shared),
        Chores(database, owner),
        Tallies(database, owner),
        Words(database, owner),
        partial(size_of, database, owner),
        Queries(database, blobs, traces, owner, own_folder=not settings.blob_url),
        Deletion(*shared),
        retention,
        database.check,
        database.place,
        database.passwords,
    )
