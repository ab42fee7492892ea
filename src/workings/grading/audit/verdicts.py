"""Gives each claim in an answer its status."""

import re

from workings.grading.audit.claim import Claim
from workings.trace.transcript import Transcript

NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?(?<!,)")


def audit_transcript(transcript: Transcript) -> list[Claim]:
    """The claims in the answer, in reading order."""
    printed = {
        found.replace(",", ""): (number, line)
        for number, step in enumerate(transcript.steps, 1)
        if step.ok is not False
        for line in (step.output or "").splitlines()
        for found in NUMBER.findall(line)
    }
    claims = []
    for match in NUMBER.finditer(transcript.answer or ""):
        step, line = printed.get(match[0].replace(",", ""), (None, None))
        claims.append(
            Claim(match[0], *match.span(), "number", "computed" if step else "unsupported", step, line)
        )
    return claims
