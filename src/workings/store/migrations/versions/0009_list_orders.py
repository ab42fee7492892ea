"""Lists of traces by time taken and by cost."""

from alembic import op
from sqlalchemy import BigInteger, Column

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("traces", Column("took_ns", BigInteger))
    op.execute("UPDATE traces SET took_ns = end_ns - start_ns WHERE end_ns <> start_ns")
    op.create_index("traces_by_duration", "traces", ["owner", "took_ns", "start_ns", "id"])
    op.create_index("traces_by_cost", "traces", ["owner", "cost", "start_ns", "id"])
