"""Stored data sets and their tasks."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, Text

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "datasets",
        *(Column(name, Text, primary_key=True) for name in ("owner", "name")),
        Column("description", Text, nullable=False),
        Column("updated_ns", BigInteger, nullable=False),
    )
    op.create_table(
        "dataset_tasks",
        *(Column(name, Text, primary_key=True) for name in ("owner", "dataset", "id")),
        Column("position", Integer, nullable=False),
        Column("task", Text, nullable=False),
    )
