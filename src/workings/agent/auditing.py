"""Audits a draft answer against the stored trace, so that `workings show` and a later audit see the same."""

import asyncio
from dataclasses import replace

from workings import auditing
from workings.records import Auditing, Claim, RecordedRun
from workings.trace.recorder import LiveSpan
from workings.trace.redaction import mark
from workings.trace.runs import as_recorded
from workings.trace.storage import load_evidence


async def audit_answer(root: LiveSpan, answer: str, turns: dict[str, RecordedRun]) -> tuple[Claim, ...]:
    """`turns` holds the earlier ones, so that each is read from the store once."""

    def audit() -> tuple[Claim, ...]:
        run = (
            root.memory.latest(root.store)
            if root.memory
            else as_recorded(load_evidence(root.store, root.trace_id), turns)
        )
        return auditing.audited(replace(run, answer=answer, answered=True)).claims

    with root.begin(Auditing(asked=answer)) as span:
        claims = await asyncio.to_thread(audit)
        redacted = root.redactor.stretches(answer)
        span.note(
            Auditing(claims=tuple(_as_recorded(claim, redacted) for claim in claims), rules=auditing.RULES)
        )
    return claims


def _as_recorded(claim: Claim, redacted: list[tuple[int, int, str]]) -> Claim:
    """As it stands in the redacted answer. One that is a piece of a card number must not stay."""
    if claim.file:  # the same passage is redacted in its step
        return claim
    shift = sum(len(mark(label)) - (end - start) for start, end, label in redacted if end <= claim.start)
    for start, end, label in redacted:
        if start < claim.end and claim.start < end:
            text, at = mark(label), start + shift
            return replace(
                claim,
                text=text,
                start=at,
                end=at + len(text),
                evidence=None,
                chain=(),
                reason="It was redacted.",
            )
    return replace(claim, start=claim.start + shift, end=claim.end + shift)
