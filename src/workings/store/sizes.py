"""How much one owner has stored."""

from sqlalchemy import func, select

from workings.store.database import Database
from workings.store.schema import blobs, conversations, journal_calls, resources, spans, trace_words

_A_ROW = 200  # its keys and its indexes
_LARGE_PARTS = (
    (blobs, blobs.c.size),
    (
        spans,
        func.length(spans.c.attributes)
        + func.length(spans.c.events)
        + func.length(func.coalesce(spans.c.moved, "")),
    ),
    (trace_words, 2 * func.length(trace_words.c.words)),
    (resources, func.length(resources.c.data)),
    (conversations, func.length(conversations.c.state)),
    (journal_calls, func.length(func.coalesce(journal_calls.c.reply, ""))),
)


def size_of(database: Database, owner: str) -> int:
    with database.read() as connection:
        sums = (select(func.sum(size + _A_ROW)).where(table.c.owner == owner) for table, size in _LARGE_PARTS)
        return sum(int(connection.scalar(query) or 0) for query in sums)
