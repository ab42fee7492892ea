"""The tables. Every key starts with the owner, and times are nanoseconds since 1970.

A change here needs a migration beside it; a test compares the two.
"""

import hashlib

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

from workings.records.run import FAILED
from workings.store.database import plain

metadata = MetaData()

_LABEL_BYTES = 1000


def shortened(label: str) -> str:
    """Short enough for an index of PostgreSQL's, and still different from any other."""
    whole = plain(label).encode()
    if len(whole) > _LABEL_BYTES:
        whole = whole[: _LABEL_BYTES - 40] + f"…{hashlib.sha256(whole).hexdigest()[:32]}".encode()
    return whole.decode(errors="ignore")


class _Shortened(TypeDecorator[str]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and shortened(value)


LABEL = Text().with_variant(_Shortened(), "postgresql")
"""Text of any length that lists are filtered by. The spans have it whole."""


def _key(*names: str) -> list[Column[str]]:
    return [Column(name, Text, primary_key=True) for name in ("owner", *names)]


# One row a trace, kept up to date as its spans arrive, so that a list never reads spans.
traces = Table(
    "traces",
    metadata,
    *_key("id"),
    Column("name", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("start_ns", BigInteger, nullable=False),
    Column("end_ns", BigInteger),
    Column("question", Text, nullable=False),
    Column("model", LABEL),
    Column("conversation_id", LABEL),
    Column("revision", LABEL),
    Column("steps", Integer, nullable=False, server_default="0"),
    Column("input_tokens", BigInteger, nullable=False, server_default="0"),
    Column("output_tokens", BigInteger, nullable=False, server_default="0"),
    Column("cost", Double, server_default="0"),
    Column("claims", Integer),
    Column("flagged", Integer),
    Column("writer", Text, nullable=False),  # the process that records it: see presence.py
    Column("stored_ns", BigInteger, nullable=False, server_default="0"),  # an import is later than its start
    Column("took_ns", BigInteger),  # null while it runs, and where no times were recorded
    Index("traces_by_age", "stored_ns"),  # for retention, which covers every owner
    Index("traces_by_time", "owner", "start_ns", "id"),
    Index("traces_by_status", "owner", "status", "start_ns", "id"),
    Index("traces_by_model", "owner", "model", "start_ns", "id"),
    Index("traces_by_revision", "owner", "revision", "start_ns", "id"),
    Index("traces_by_conversation", "owner", "conversation_id", "start_ns", "id"),
    Index("traces_by_duration", "owner", "took_ns", "start_ns", "id"),
    Index("traces_by_cost", "owner", "cost", "start_ns", "id"),
)
Index(
    "traces_flagged",
    traces.c.owner,
    traces.c.start_ns,
    traces.c.id,
    sqlite_where=traces.c.flagged > 0,
    postgresql_where=traces.c.flagged > 0,
)
Index(
    "traces_failed",
    traces.c.owner,
    traces.c.start_ns,
    traces.c.id,
    sqlite_where=traces.c.status.in_(FAILED),
    postgresql_where=traces.c.status.in_(FAILED),
)

trace_tags = Table(
    "trace_tags",
    metadata,
    *_key("trace_id"),
    Column("tag", LABEL, primary_key=True),
    Column("start_ns", BigInteger, nullable=False),  # the trace's, so one index both filters and sorts
    Index("trace_tags_by_tag", "owner", "tag", "start_ns", "trace_id"),
)

# JSON is kept as ASCII text, since PostgreSQL's JSON types refuse NUL and lone surrogates.
spans = Table(
    "spans",
    metadata,
    *_key("trace_id", "span_id"),
    Column("parent_id", Text),
    Column("name", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("start_ns", BigInteger, nullable=False),
    Column("end_ns", BigInteger),
    Column("attributes", Text, nullable=False),
    Column("events", Text, nullable=False),
    Column("moved", Text),  # the hashes of values that are in blobs: see packing.py
)

blobs = Table(
    "blobs",
    metadata,
    *_key("sha256"),
    Column("size", BigInteger, nullable=False),
    Column("content", LargeBinary),  # null when it is large, and so in the blob back end
)

# Which trace, conversation or workspace needs which blob. A blob that nothing holds can be deleted.
blob_holders = Table(
    "blob_holders",
    metadata,
    *_key("holder", "sha256"),
    Index("blob_holders_by_blob", "owner", "sha256"),
)

conversations = Table(
    "conversations",
    metadata,
    *_key("id"),
    Column("title", Text, nullable=False),
    Column("updated_ns", BigInteger, nullable=False),
    Column("state", Text, nullable=False),
    Index("conversations_by_time", "owner", "updated_ns"),
)

workspaces = Table(
    "workspaces",
    metadata,
    *_key("name"),
    Column("updated_ns", BigInteger, nullable=False),
    Column("files", Text, nullable=False),  # [[name, sha256, size, executable]]
)

# One row for each trace and version of a rubric. A new version leaves the older ones in place.
grades = Table(
    "grades",
    metadata,
    *_key("trace_id", "version"),
    Column("rubric", Text, nullable=False),  # its name
    Column("verdict", Text, nullable=False),  # before any review: pass, fail, nothing_recorded, grader_error
    Column("graded_ns", BigInteger, nullable=False),
    Column("package_version", Text, nullable=False),
    Column("trace_state", Text, nullable=False),  # changes when the trace grows
)
STALE = "stale"
"""The `trace_state` of a grade whose trace has been made anew since."""

grade_results = Table(
    "grade_results",
    metadata,
    *_key("trace_id", "version", "rule"),
    Column("position", Integer, nullable=False),
    Column("description", Text, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("note", Text, nullable=False),
    Column("model", Text),  # this and the rest: what a model judge used
    Column("input_tokens", BigInteger),
    Column("output_tokens", BigInteger),
    Column("cost", Double),
)

grade_findings = Table(
    "grade_findings",
    metadata,
    *_key("trace_id", "version", "rule", "flag_id"),
    Column("position", Integer, nullable=False),
    Column("message", Text, nullable=False),
    Column("span_ids", Text, nullable=False),  # a JSON list
)

# Every decision on a flag is kept. The one with the highest number holds.
reviews = Table(
    "reviews",
    metadata,
    *_key("trace_id", "flag_id"),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("rule", Text, nullable=False),
    Column("decision", Text, nullable=False),  # confirmed, dismissed or open
    Column("note", Text, nullable=False),
    Column("reviewer", Text, nullable=False),
    Column("decided_ns", BigInteger, nullable=False),
)

evaluations = Table(
    "evaluations",
    metadata,
    *_key("id"),
    Column("suite", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("revision", Text),
    Column("start_ns", BigInteger, nullable=False),
    Column("identity", Text, nullable=False),  # the same for a run that asks for the same thing
    Column("plan", Text, nullable=False),
    Column(
        "spent", Double, nullable=False, server_default="0"
    ),  # US dollars, with trials that were run again
    Column("writer", Text, nullable=False),  # the process that runs it, or nothing
    Index("evaluations_by_time", "owner", "start_ns"),
)

# A trial outlives its trace, so that deleting traces changes no score. Hence `trace`, and not `trace_id`.
trials = Table(
    "trials",
    metadata,
    *_key("evaluation_id", "task"),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("status", Text, nullable=False),  # passed, failed, error or skipped
    Column("trace", Text),
    Column("scores", Text, nullable=False),
    Column("tried", Boolean),
    Column("held", Boolean),
    Column("steps", Integer, nullable=False),
    Column("model_calls", Integer),
    Column("input_tokens", BigInteger),
    Column("cached_tokens", BigInteger),
    Column("output_tokens", BigInteger),
    Column("cost", Double),
    Column("seconds", Double, nullable=False),
)

# What may quote the answer, and so is deleted with the trace.
trial_notes = Table(
    "trial_notes",
    metadata,
    *_key("evaluation_id", "task"),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("trace_id", Text),
    Column("reason", Text, nullable=False),
    Column("checks", Text, nullable=False),
    Index("trial_notes_by_trace", "owner", "trace_id"),
)

# The journal of tool calls: working state, which is private and never exported. A cell that resumes shares a journal.
journal_cells = Table(
    "journal_cells",
    metadata,
    *_key("id"),
    Column("journal", Text, nullable=False),
    Column("trace", Text),
    Column("start_ns", BigInteger, nullable=False),
    Index("journal_cells_by_journal", "owner", "journal"),
    Index("journal_cells_by_trace", "owner", "trace"),
)

journal_calls = Table(
    "journal_calls",
    metadata,
    *_key("journal", "id"),
    Column("start_ns", BigInteger, nullable=False),
    Column("tool", Text, nullable=False),
    Column("key", Text, nullable=False),  # a hash of the tool and its arguments
    Column("read_only", Boolean, nullable=False),
    Column("state", Text, nullable=False),  # started, finished, failed or used
    Column("reply", Text),
)

datasets = Table(
    "datasets",
    metadata,
    *_key("name"),
    Column("description", Text, nullable=False),
    Column("updated_ns", BigInteger, nullable=False),
)

dataset_tasks = Table(
    "dataset_tasks",
    metadata,
    *_key("dataset", "id"),
    Column("position", Integer, nullable=False),
    Column("task", Text, nullable=False),  # JSON, in the keys of a YAML task
)

# What the server keeps for its clients: files, containers, responses, and under an owner of its own, the keys.
resources = Table(
    "resources",
    metadata,
    *_key("kind", "id"),
    Column("parent", Text, nullable=False),
    Column("created_ns", BigInteger, nullable=False),
    Column("trace_id", Text),  # it is deleted with this trace
    Column("data", Text, nullable=False),
    Index("resources_by_time", "owner", "kind", "parent", "created_ns", "id"),
    Index("resources_by_trace", "owner", "trace_id"),
)

# Work that a server owes. Whoever takes one moves its time on, so it comes up again if that process dies.
chores = Table(
    "chores",
    metadata,
    *_key("kind", "id"),
    Column("due_ns", BigInteger, nullable=False),
    Column("tries", Integer, nullable=False),
    Index("chores_by_time", "kind", "due_ns"),
)

# The overview is read from sums, so that it takes no longer in a large store. `period` is `hour` or `day`.
tallies = Table(
    "tallies",
    metadata,
    *_key("dimension", "period"),
    Column("start_ns", BigInteger, primary_key=True, autoincrement=False),
    Column("environment", Text, primary_key=True),
    Column("value", Text, primary_key=True),
    Column("sums", Text, nullable=False),  # a JSON object
)

# What each run has added to them, so that it can be taken out again.
tallied = Table(
    "tallied",
    metadata,
    *_key("trace_id"),
    Column("start_ns", BigInteger, nullable=False),
    Column("share", Text, nullable=False),
    Index("tallied_by_time", "owner", "start_ns"),
)

trace_causes = Table(
    "trace_causes",
    metadata,
    *_key("trace_id", "cause"),
    Column("start_ns", BigInteger, nullable=False),
    Index("trace_causes_by_cause", "owner", "cause", "start_ns", "trace_id"),
)

# What a search looks in. Each database's full-text index on it is in the migration alone.
trace_words = Table(
    "trace_words",
    metadata,
    *_key("trace_id"),
    Column("number", BigInteger, nullable=False),  # SQLite's index knows a row by it
    Column("words", Text, nullable=False),  # with a space before and after each
    Index("trace_words_by_number", "number"),
)
