"""Grades and reviews to and from the store's rows."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from workings.grading.grades import Flag, Grade, Review, RuleResult
from workings.records import Usage
from workings.store import Store
from workings.store.schema import STALE
from workings.text import iso_time
from workings.trace.origin import package_version
from workings.trace.spans import Trace

_USAGE = ("model", "input_tokens", "output_tokens", "cost")


def save_grade(store: Store, trace: Trace, grade: Grade, *, is_news: bool = True) -> None:
    summary = {
        "rubric": grade.rubric,
        "verdict": grade.verdict,
        "package_version": package_version(),
        "trace_state": _state(trace),
    }
    results = [
        {name: getattr(result, name) for name in ("rule", "description", "verdict", "note")}
        | (result.spending or dict.fromkeys(_USAGE))
        for result in grade.results
    ]
    findings = [
        {
            "rule": result.rule,
            "flag_id": flag.id,
            "message": flag.message,
            "span_ids": json.dumps(flag.span_ids),
        }
        for result in grade.results
        for flag in result.findings
    ]
    store.grades.save(trace.id, grade.version, summary, results, findings, is_news=is_news)


def load_grade(store: Store, trace: Trace, version: str) -> Grade | None:
    """The grade of that version, unless the trace has grown since."""
    rows = [row for row in store.grades.list(trace.id, version) if row["trace_state"] == _state(trace)]
    return _grade(store, rows[0]) if rows else None


def make_latest(store: Store, grade: Grade) -> None:
    """After a return to an earlier version of a rubric, it is that version's flags that wait for review."""
    versions = [row["version"] for row in store.grades.list(grade.trace_id) if row["rubric"] == grade.rubric]
    if versions[-1:] != [grade.version]:
        store.grades.make_newest(grade.trace_id, grade.version)


def grades_of(store: Store, trace_id: str, *, superseded: bool = False) -> list[Grade]:
    """The newest grade by each rubric or, with `superseded`, every grade. Newest first."""
    rows = store.grades.list(trace_id)
    latest = {row["rubric"]: row for row in rows}
    return [_grade(store, row) for row in reversed(rows) if superseded or row is latest[row["rubric"]]]


def reviews_of(store: Store, trace_id: str) -> dict[str, Review]:
    """The decision that holds for each flag."""
    return {row["flag_id"]: _review(row) for row in store.grades.reviews(trace_id)}


def history_of(store: Store, trace_id: str, flag_id: str) -> list[Review]:
    """Every decision on one flag, oldest first."""
    return [_review(row) for row in store.grades.reviews(trace_id) if row["flag_id"] == flag_id]


def _review(row: Mapping[str, Any]) -> Review:
    time = iso_time(row["decided_ns"])
    return Review(row["decision"], row["note"], row["reviewer"], time)


def _grade(store: Store, row: Mapping[str, Any]) -> Grade:
    results, findings = store.grades.details(row["trace_id"], row["version"])
    loaded = [
        RuleResult(
            result["rule"],
            result["description"],
            result["verdict"],
            result["note"],
            tuple(
                Flag(found["flag_id"], found["message"], tuple(json.loads(found["span_ids"])))
                for found in findings
                if found["rule"] == result["rule"]
            ),
            result["model"],
            Usage(result["input_tokens"] or 0, result["output_tokens"] or 0, cost=result["cost"]),
        )
        for result in results
    ]
    return Grade(
        row["trace_id"],
        row["rubric"],
        row["version"],
        tuple(loaded),
        reused=True,
        stale=row["trace_state"] == STALE,
    )


def _state(trace: Trace) -> str:
    spans = [(span.span_id, span.status, span.end) for span in trace.spans]
    return hashlib.sha256(json.dumps(spans).encode()).hexdigest()[:16]
