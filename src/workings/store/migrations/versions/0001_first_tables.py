"""Traces, spans, blobs and conversations."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_TEXT, _COUNT, _BIG = sa.Text(), sa.Integer(), sa.BigInteger()


def _create(
    table: str,
    key: str,
    required: dict[str, sa.types.TypeEngine],  # type: ignore[type-arg]
    optional: dict[str, sa.types.TypeEngine],  # type: ignore[type-arg]
    zero_at_first: tuple[str, ...] = (),
) -> None:
    op.create_table(
        table,
        *(sa.Column(name, _TEXT, primary_key=True) for name in ("owner", *key.split())),
        *(
            sa.Column(
                name, kind, nullable=name in optional, server_default="0" if name in zero_at_first else None
            )
            for name, kind in (required | optional).items()
        ),
    )


def upgrade() -> None:
    timed = {"name": _TEXT, "kind": _TEXT, "status": _TEXT, "start_ns": _BIG}
    usage = {"steps": _COUNT, "input_tokens": _BIG, "output_tokens": _BIG}
    _create(
        "traces",
        "id",
        {**timed, "question": _TEXT, **usage, "writer": _TEXT},
        {
            "end_ns": _BIG,
            "model": _TEXT,
            "conversation_id": _TEXT,
            "revision": _TEXT,
            "cost": sa.Double(),
            "claims": _COUNT,
            "flagged": _COUNT,
        },
        zero_at_first=(*usage, "cost"),
    )
    op.create_index("traces_by_time", "traces", ["owner", "start_ns", "id"])
    for column in ("status", "model", "revision", "conversation_id"):
        op.create_index(
            f"traces_by_{column.removesuffix('_id')}", "traces", ["owner", column, "start_ns", "id"]
        )
    flagged = sa.text("flagged > 0")
    op.create_index(
        "traces_flagged",
        "traces",
        ["owner", "start_ns", "id"],
        sqlite_where=flagged,
        postgresql_where=flagged,
    )

    _create("trace_tags", "trace_id tag", {"start_ns": _BIG}, {})
    op.create_index("trace_tags_by_tag", "trace_tags", ["owner", "tag", "start_ns", "trace_id"])
    _create(
        "spans",
        "trace_id span_id",
        {**timed, "attributes": _TEXT, "events": _TEXT},
        {"parent_id": _TEXT, "end_ns": _BIG, "moved": _TEXT},
    )
    _create("blobs", "sha256", {"size": _BIG}, {"content": sa.LargeBinary()})
    _create("blob_holders", "holder sha256", {}, {})
    op.create_index("blob_holders_by_blob", "blob_holders", ["owner", "sha256"])
    _create("conversations", "id", {"title": _TEXT, "updated_ns": _BIG, "state": _TEXT}, {})
    op.create_index("conversations_by_time", "conversations", ["owner", "updated_ns"])
