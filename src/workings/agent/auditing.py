"""Audits a draft answer against the stored trace, so that `workings show` and a later audit see the same."""

import asyncio
from typing import Any

from workings.grading.audit import Claim, audit_transcript
from workings.trace import keys
from workings.trace.recorder import LiveSpan
from workings.trace.redaction import mark
from workings.trace.storage import load_trace
from workings.trace.transcript import transcript_of


async def audit_answer(root: LiveSpan, answer: str) -> list[Claim]:
    def audit() -> list[Claim]:
        if root.memory:
            return audit_transcript(root.memory.transcript(root.store, answer))
        return audit_transcript(
            transcript_of(load_trace(root.store, root.trace_id), root.store, answer=answer)
        )

    with root.child("audit", "audit", {keys.INPUT: answer}) as span:
        claims = await asyncio.to_thread(audit)
        span.set({keys.CLAIMS: _as_recorded(claims, root.redactor.stretches(answer))})
    return claims


def _as_recorded(claims: list[Claim], redacted: list[tuple[int, int, str]]) -> list[dict[str, Any]]:
    """The claims as they stand in the redacted answer. One that is a piece of a card number must not stay."""
    recorded = []
    for claim in claims:
        shift = sum(len(mark(label)) - (end - start) for start, end, label in redacted if end <= claim.start)
        changes: dict[str, Any] = {"start": claim.start + shift, "end": claim.end + shift}
        for start, end, label in redacted:
            if start < claim.end and claim.start < end:
                changes = {"start": start + shift, "end": start + shift + len(mark(label))}
                changes |= {"text": mark(label), "evidence": None, "reason": "It was redacted."}
                break
        recorded.append(claim.to_json() | changes)
    return recorded
