"""Traces, spans, blobs and conversations."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, Text, text

revision = "0001"
down_revision = None


def _required(kind: Any, names: str, **options: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False, **options) for name in names.split()]


def _optional(kind: Any, names: str, **options: Any) -> list[Column[Any]]:
    return [Column(name, kind, **options) for name in names.split()]


def _create(table: str, key: str, *groups: list[Column[Any]]) -> None:
    columns = (column for group in groups for column in group)
    op.create_table(table, *_required(Text, f"owner {key}", primary_key=True), *columns)


def upgrade() -> None:
    _create(
        "traces",
        "id",
        _required(Text, "name kind status question writer"),
        _required(BigInteger, "start_ns"),
        _optional(BigInteger, "end_ns"),
        _optional(Text, "model conversation_id revision"),
        _required(Integer, "steps", server_default="0"),
        _required(BigInteger, "input_tokens output_tokens", server_default="0"),
        _optional(Double, "cost", server_default="0"),
        _optional(Integer, "claims flagged"),
    )
    by_time = ["owner", "start_ns", "id"]
    op.create_index("traces_by_time", "traces", by_time)
    for column in ("status", "model", "revision", "conversation_id"):
        op.create_index(f"traces_by_{column.removesuffix('_id')}", "traces", ["owner", column, *by_time[1:]])
    flagged = text("flagged > 0")
    op.create_index("traces_flagged", "traces", by_time, sqlite_where=flagged, postgresql_where=flagged)

    _create("trace_tags", "trace_id tag", _required(BigInteger, "start_ns"))
    op.create_index("trace_tags_by_tag", "trace_tags", ["owner", "tag", "start_ns", "trace_id"])

    _create(
        "spans",
        "trace_id span_id",
        _optional(Text, "parent_id"),
        _required(Text, "name kind status"),
        _required(BigInteger, "start_ns"),
        _optional(BigInteger, "end_ns"),
        _required(Text, "attributes events"),
        _optional(Text, "moved"),
    )

    _create("blobs", "sha256", _required(BigInteger, "size"), _optional(LargeBinary, "content"))
    _create("blob_holders", "holder sha256")
    op.create_index("blob_holders_by_blob", "blob_holders", ["owner", "sha256"])

    _create(
        "conversations",
        "id",
        _required(Text, "title"),
        _required(BigInteger, "updated_ns"),
        _required(Text, "state"),
    )
    op.create_index("conversations_by_time", "conversations", ["owner", "updated_ns"])
