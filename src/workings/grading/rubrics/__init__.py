"""Grades recorded runs against a rubric, and keeps people's decisions on what was flagged."""

from workings.grading.rubrics.grader import Finding, Grader, NothingRecorded
from workings.grading.rubrics.run import Call, RecordedRun

__all__ = ["Call", "Finding", "Grader", "NothingRecorded", "RecordedRun"]
