"""Audits a draft answer against the stored trace, so that `workings show` and a later audit see the same."""

import asyncio

from workings.grading.audit import Claim, audit_transcript
from workings.trace import keys
from workings.trace.recorder import LiveSpan
from workings.trace.storage import load_trace
from workings.trace.transcript import transcript_of


async def audit_answer(root: LiveSpan, answer: str) -> list[Claim]:
    def audit() -> list[Claim]:
        return audit_transcript(
            transcript_of(load_trace(root.store, root.trace_id), root.store, answer=answer)
        )

    with root.child("audit", "audit", {keys.INPUT: answer}) as span:
        claims = await asyncio.to_thread(audit)
        span.set({keys.CLAIMS: [claim.to_json() for claim in claims]})
    return claims
