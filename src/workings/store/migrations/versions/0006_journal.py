"""The journal of tool calls."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Text

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "journal_cells",
        *(Column(name, Text, primary_key=True) for name in ("owner", "id")),
        Column("journal", Text, nullable=False),
        Column("trace", Text),
        Column("start_ns", BigInteger, nullable=False),
    )
    op.create_index("journal_cells_by_journal", "journal_cells", ["owner", "journal"])
    op.create_index("journal_cells_by_trace", "journal_cells", ["owner", "trace"])
    op.create_table(
        "journal_calls",
        *(Column(name, Text, primary_key=True) for name in ("owner", "journal", "id")),
        Column("start_ns", BigInteger, nullable=False),
        *(Column(name, Text, nullable=False) for name in ("tool", "key")),
        Column("read_only", Boolean, nullable=False),
        Column("state", Text, nullable=False),
        Column("reply", Text),
    )
