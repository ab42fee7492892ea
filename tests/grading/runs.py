"""Small runs for the audit's tests."""

from workings.grading.audit import audit_transcript
from workings.trace.transcript import Step, Transcript


def printed(output, code="print(analyse(df))", ok=True, **fields):
    return Step(code, output, ok, **fields)


def audit(answer, *steps, question="What does the data show?", **fields):
    return audit_transcript(Transcript("run", question, steps, answer, **fields))


def statuses(answer, *steps, **fields):
    return {claim.text: claim.status for claim in audit(answer, *steps, **fields)}
