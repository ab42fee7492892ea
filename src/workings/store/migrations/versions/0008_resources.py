"""What the server keeps for its clients."""

from alembic import op
from sqlalchemy import BigInteger, Column, Text

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "resources",
        *(Column(name, Text, primary_key=True) for name in ("owner", "kind", "id")),
        Column("parent", Text, nullable=False),
        Column("created_ns", BigInteger, nullable=False),
        Column("trace_id", Text),
        Column("data", Text, nullable=False),
    )
    op.create_index("resources_by_time", "resources", ["owner", "kind", "parent", "created_ns", "id"])
    op.create_index("resources_by_trace", "resources", ["owner", "trace_id"])
