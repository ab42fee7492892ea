"""A run's answer, claims and steps, ready for a report or a page."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from workings.grading.audit import Claim, audit_transcript
from workings.render.answer import answer_html
from workings.render.previews import Preview
from workings.trace.recorded import Recorded
from workings.trace.transcript import FileRecord, Step

_LINES_AT_EACH_END = 100
_LONGEST_LINE = 2000
_SIGNS = {"computed": "✓", "derived": "=", "given": "·", "unverifiable": "?"}


@dataclass(frozen=True)
class ClaimView:
    claim: Claim
    target: str
    """The id of its line, of its step, or of its row in the list of claims."""
    source: str
    step_id: str = ""

    @property
    def sign(self) -> str:
        return _SIGNS.get(self.claim.status, "!")

    @property
    def tone(self) -> str:
        if self.claim.flagged:
            return "flagged"
        return {"given": "given", "unverifiable": "unknown"}.get(self.claim.status, "backed")


@dataclass(frozen=True)
class FileView:
    name: str
    size: int
    content: str | None
    """Base64. None where it was not stored or is too large."""
    picture: str | None
    url: str | None = None
    """Where a server has it, in place of `content`. Empty where it was not stored."""
    preview: Preview | None = None

    @property
    def saved_as(self) -> str:
        return re.sub(r"[^\w.-]+", "_", posixpath.basename(self.name)).lstrip(".") or "file"


@dataclass(frozen=True)
class StepView:
    id: str
    title: str
    step: Step
    seconds: float | None
    lines: list[tuple[int | None, str, bool]]
    """Each line's number, its text and whether it backs a claim. A gap has no number."""
    files: list[FileView]


@dataclass(frozen=True)
class RunView:
    answer: Markup
    claims: list[ClaimView]
    steps: list[StepView]


def view_of(
    run: Recorded, show: Callable[[FileRecord], FileView], *, prefix: str = "", page: str = ""
) -> RunView:
    """Ids start with `prefix`, so that runs can share a page. Claims link to their steps at `page`."""
    claims = audit_transcript(run.transcript)
    steps = list(_steps(run, claims, show, prefix))
    by_span = {view.step.span_id: view for view in steps}
    views = [
        _claim(f"{prefix}claim-{at}", claim, by_span.get(claim.span_id)) for at, claim in enumerate(claims)
    ]

    def mark(index: int, text: Markup) -> str:
        view = views[index]
        label = view.claim.status if view.tone in ("flagged", "unknown") else ""
        return Markup(
            '<a class="claim {0.tone}" href="{1}#{0.target}" title="{0.claim.status}: {0.claim.reason}"'
            ' data-claim="{2}">{3}<span class="sign">{4}</span></a>'
        ).format(view, page, index, text, f"{view.sign} {label}".strip())

    return RunView(answer_html(run.transcript.answer, claims, mark), views, steps)


def _claim(row_id: str, claim: Claim, step: StepView | None) -> ClaimView:
    if step is None:
        return ClaimView(claim, row_id, "")
    has_line = any(number == claim.line for number, _, backs in step.lines if backs)
    return ClaimView(claim, f"{step.id}-line-{claim.line}" if has_line else step.id, step.title, step.id)


def _steps(
    run: Recorded, claims: Sequence[Claim], show: Callable[[FileRecord], FileView], prefix: str
) -> Iterator[StepView]:
    transcript = run.transcript
    seconds = {span.span_id: span.seconds for span in run.trace.spans}
    cited = {claim.span_id for claim in claims}
    titled = [
        (f"earlier-{number}", "Profile of the files" if step.language == "profile" else "Earlier turn", step)
        for number, step in enumerate(transcript.earlier_steps, 1)
        if step.language != "profile" or step.span_id in cited
    ]
    titled += [(f"step-{number}", f"Step {number}", step) for number, step in enumerate(transcript.steps, 1)]
    for name, title, step in titled:
        backing = {claim.line for claim in claims if claim.span_id == step.span_id and claim.line}
        shown = without_repeats([show(file) for file in step.artifacts or ()], step.artifacts or ())
        yield StepView(
            prefix + name, title, step, seconds.get(step.span_id or ""), list(_lines(step, backing)), shown
        )


def without_repeats(files: list[FileView], records: Sequence[FileRecord]) -> list[FileView]:
    """A chart that the code saved is also captured as a figure, and is shown once."""
    kinds = [file.kind for file in records]
    saved = sum(bool(file.picture) for file, kind in zip(files, kinds, strict=True) if kind == "file")
    figures = sum(bool(file.picture) for file, kind in zip(files, kinds, strict=True) if kind == "figure")
    return [file for file, kind in zip(files, kinds, strict=True) if kind != "figure" or figures > saved]


def _lines(step: Step, backing: set[int]) -> Iterator[tuple[int | None, str, bool]]:
    lines = step.output.split("\n") if step.output else []
    skipped = 0
    for number, line in enumerate(lines, 1):
        at_an_end = min(number - 1, len(lines) - number) < _LINES_AT_EACH_END
        if not at_an_end and backing.isdisjoint(range(number - 2, number + 3)):
            skipped += 1
            continue
        if skipped:
            yield None, f"… {skipped:,} lines left out", False
        skipped = 0
        is_whole = len(line) <= _LONGEST_LINE or number in backing
        yield number, line.rstrip("\r") if is_whole else f"{line[:_LONGEST_LINE]}…", number in backing
