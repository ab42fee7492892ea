"""The work that a server does in the background, and the overview's sums. Stored runs wait to be added to those."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, Text

revision = "0012"
down_revision = "0011"


def _key(*names: str) -> list[Column[str]]:
    return [Column(name, Text, primary_key=True) for name in ("owner", *names)]


def upgrade() -> None:
    op.create_table(
        "chores",
        *_key("kind", "id"),
        Column("due_ns", BigInteger, nullable=False),
        Column("tries", Integer, nullable=False),
    )
    op.create_index("chores_by_time", "chores", ["kind", "due_ns"])
    op.create_table(
        "tallies",
        *_key("dimension", "period"),
        Column("start_ns", BigInteger, primary_key=True, autoincrement=False),
        Column("environment", Text, primary_key=True),
        Column("value", Text, primary_key=True),
        Column("sums", Text, nullable=False),
    )
    op.create_table(
        "tallied",
        *_key("trace_id"),
        Column("start_ns", BigInteger, nullable=False),
        Column("share", Text, nullable=False),
    )
    op.create_index("tallied_by_time", "tallied", ["owner", "start_ns"])
    op.create_table(
        "trace_causes", *_key("trace_id", "cause"), Column("start_ns", BigInteger, nullable=False)
    )
    op.create_index("trace_causes_by_cause", "trace_causes", ["owner", "cause", "start_ns", "trace_id"])
    op.execute(
        "INSERT INTO chores SELECT owner, 'look at the earlier run', id, -start_ns, 0 FROM traces "
        "WHERE kind = 'agent' AND status <> 'running'"
    )
