"""A grader of your own, as rubric.yaml names it."""

from dataclasses import dataclass

from workings import Finding, Grader, NothingRecorded, RecordedRun


@dataclass
class ShortAnswer(Grader):
    """The answer is short enough to read at a glance."""

    words: int = 100

    def grade(self, run: RecordedRun) -> list[Finding]:
        if not run.answer:
            raise NothingRecorded("There is no answer.")
        count = len(run.answer.split())
        return [Finding(f"The answer has {count} words.")] if count > self.words else []
