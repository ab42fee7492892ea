"""Evaluations and their trials."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Text
from sqlalchemy.schema import SchemaItem

revision = "0005"
down_revision = "0004"


def _trial_key() -> list[SchemaItem]:
    texts = [Column(name, Text, primary_key=True) for name in ("owner", "evaluation_id", "task")]
    return [*texts, Column("number", Integer, primary_key=True, autoincrement=False)]


def _texts(*names: str) -> list[Column[str]]:
    return [Column(name, Text, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "evaluations",
        *(Column(name, Text, primary_key=True) for name in ("owner", "id")),
        *_texts("suite", "agent"),
        Column("revision", Text),
        Column("start_ns", BigInteger, nullable=False),
        *_texts("identity", "plan"),
        Column("spent", Double, nullable=False, server_default="0"),
        *_texts("writer"),
    )
    op.create_index("evaluations_by_time", "evaluations", ["owner", "start_ns"])
    op.create_table(
        "trials",
        *_trial_key(),
        *_texts("status"),
        Column("trace", Text),
        *_texts("scores"),
        *(Column(name, Boolean) for name in ("tried", "held")),
        Column("steps", Integer, nullable=False),
        Column("model_calls", Integer),
        *(Column(name, BigInteger) for name in ("input_tokens", "cached_tokens", "output_tokens")),
        Column("cost", Double),
        Column("seconds", Double, nullable=False),
    )
    op.create_table("trial_notes", *_trial_key(), Column("trace_id", Text), *_texts("reason", "checks"))
    op.create_index("trial_notes_by_trace", "trial_notes", ["owner", "trace_id"])
