"""The work that a server does in the background."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, Text

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "chores",
        *(Column(name, Text, primary_key=True) for name in ("owner", "kind", "id")),
        Column("due_ns", BigInteger, nullable=False),
        Column("tries", Integer, nullable=False),
    )
    op.create_index("chores_by_time", "chores", ["kind", "due_ns"])
