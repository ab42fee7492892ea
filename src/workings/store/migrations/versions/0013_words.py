"""The full-text index of traces. Stored ones wait to be added to it."""

from alembic import op
from sqlalchemy import BigInteger, Column, Text

revision = "0013"
down_revision = "0012"

_INDEX = {
    "sqlite": (
        "CREATE VIRTUAL TABLE trace_words_index USING fts5(words, content=trace_words, content_rowid=number, "
        "tokenize=ascii, detail=none, columnsize=0)",
        "CREATE TRIGGER trace_words_added AFTER INSERT ON trace_words BEGIN "
        "INSERT INTO trace_words_index (rowid, words) VALUES (new.number, new.words); END",
        "CREATE TRIGGER trace_words_deleted AFTER DELETE ON trace_words BEGIN INSERT INTO trace_words_index "
        "(trace_words_index, rowid, words) VALUES ('delete', old.number, old.words); END",
    ),
    "postgresql": (
        "CREATE INDEX trace_words_index ON trace_words "
        "USING gin (array_to_tsvector(string_to_array(trim(words), ' ')))",
    ),
}


def upgrade() -> None:
    op.create_table(
        "trace_words",
        Column("owner", Text, primary_key=True),
        Column("trace_id", Text, primary_key=True),
        Column("number", BigInteger, nullable=False),
        Column("words", Text, nullable=False),
    )
    op.create_index("trace_words_by_number", "trace_words", ["number"])
    for statement in _INDEX[op.get_bind().dialect.name]:
        op.execute(statement)
    op.execute("INSERT INTO chores SELECT owner, 'index the words', id, -start_ns, 0 FROM traces")
