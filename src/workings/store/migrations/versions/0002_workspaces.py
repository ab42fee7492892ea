"""Saved workspaces."""

from alembic import op
from sqlalchemy import BigInteger, Column, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "workspaces",
        Column("owner", Text, primary_key=True),
        Column("name", Text, primary_key=True),
        Column("updated_ns", BigInteger, nullable=False),
        Column("files", Text, nullable=False),
    )
