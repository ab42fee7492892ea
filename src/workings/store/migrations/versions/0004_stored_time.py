"""When each trace was first stored, which retention counts from."""

from alembic import op
from sqlalchemy import BigInteger, Column

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("traces", Column("stored_ns", BigInteger, nullable=False, server_default="0"))
    op.execute("UPDATE traces SET stored_ns = start_ns")
    op.create_index("traces_by_age", "traces", ["stored_ns"])
