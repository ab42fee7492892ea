"""Checks each number, date, file and action in an answer against the steps that ran. No model is involved."""

from workings.grading.audit.claim import Claim, Kind, Status
from workings.grading.audit.verdicts import audit_transcript

__all__ = ["Claim", "Kind", "Status", "audit_transcript"]
