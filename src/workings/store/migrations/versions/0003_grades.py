"""Grades, their findings, and people's decisions on flags."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, Text

revision = "0003"
down_revision = "0002"


def _key(*names: str) -> list[Column[str]]:
    return [Column(name, Text, primary_key=True) for name in ("owner", "trace_id", *names)]


def _texts(*names: str) -> list[Column[str]]:
    return [Column(name, Text, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "grades",
        *_key("version"),
        *_texts("rubric", "verdict"),
        Column("graded_ns", BigInteger, nullable=False),
        *_texts("package_version", "trace_state"),
    )
    op.create_table(
        "grade_results",
        *_key("version", "rule"),
        Column("position", Integer, nullable=False),
        *_texts("description", "verdict", "note"),
        Column("model", Text),
        Column("input_tokens", BigInteger),
        Column("output_tokens", BigInteger),
        Column("cost", Double),
    )
    op.create_table(
        "grade_findings",
        *_key("version", "rule", "flag_id"),
        Column("position", Integer, nullable=False),
        *_texts("message", "span_ids"),
    )
    op.create_table(
        "reviews",
        *_key("flag_id"),
        Column("number", Integer, primary_key=True, autoincrement=False),
        *_texts("rule", "decision", "note", "reviewer"),
        Column("decided_ns", BigInteger, nullable=False),
    )
