"""The one view of a run: its answer, claims, steps and facts, for the terminal, a page or a report."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from markupsafe import Markup

from workings import auditing
from workings.records import Artifact, Claim, RecordedRun, Step
from workings.records.passage import Passage, redrawn
from workings.render.activity_view import ActivityView
from workings.render.run_facts import Look, facts_of, look_of
from workings.render.timeline import Timeline, timeline_of

if TYPE_CHECKING:
    from workings.render.previews import Preview

OLDER_RULES = "These claims were judged by older rules."
_LINES_AT_EACH_END = 100
_LONGEST_LINE = 2000
_PREVIEWED = (".pptx", ".docx", ".xlsx", ".pdf", ".md", ".html", ".htm")
_PASSAGES_SHOWN = 120
_BASES = {
    "code": "Read from the code, not recorded as it ran.",
    "text": "Judged from the printed text alone.",
}
_SIGNS = {
    "computed": "✓",
    "derived": "=",
    "given": "·",
    "unverifiable": "?",
    "caution": "△",
    "dismissed": "–",
}


@dataclass(frozen=True)
class ClaimView:
    claim: Claim
    target: str = ""
    """The id of its line, of its step, or of its row in the list of claims."""
    source: str = ""
    step_id: str = ""
    is_dismissed: bool = False
    """A reviewer found its flag wrong. That does not make it backed."""

    @property
    def sign(self) -> str:
        return _SIGNS.get(self.label, "!")

    @property
    def tone(self) -> str:
        if self.is_dismissed:
            return "dismissed"
        if self.claim.flagged or self.claim.cautions:
            return "flagged" if self.claim.flagged else "cautioned"
        return {"given": "given", "unverifiable": "unknown"}.get(self.claim.status, "backed")

    @property
    def label(self) -> str:
        return {"cautioned": "caution", "dismissed": "dismissed"}.get(self.tone, self.claim.status)

    @property
    def needs_a_look(self) -> bool:
        return self.tone not in ("backed", "given")

    @property
    def chain(self) -> str:
        return " → ".join(self.claim.chain)

    @property
    def basis(self) -> str:
        return _BASES.get(self.claim.basis or "", "")

    @property
    def has_rows(self) -> bool:
        """Whether the rows behind it can be worked out again."""
        return self.claim.basis == "recorded" and self.claim.status in ("computed", "misplaced")


@dataclass(frozen=True)
class FileView:
    name: str
    size: int
    content: str | None
    """Base64. None where it was not stored or is too large."""
    picture: str | None
    url: str | None = None
    """Where a server has it, in place of `content`. Empty where it was not stored."""
    preview: "Preview | None" = None
    chart: str | None = None
    """Of an interactive one: the address of its frame, or in a report its figure as JSON."""
    passages: tuple[Passage, ...] = ()
    """What a deck, document or workbook says, as its preview."""

    @property
    def saved_as(self) -> str:
        return re.sub(r"[^\w.-]+", "_", posixpath.basename(self.name)).lstrip(".") or "file"


@dataclass(frozen=True)
class StepView(ActivityView):
    activity: Step
    id: str
    files: list[FileView]
    backing: Collection[int] = ()
    """The lines of its output that claims rest on."""

    @property
    def title(self) -> str:
        names = {"profile": "Profile of the files", "tool": f"Result of {self.activity.tool}"}
        return super().title if self.activity.number else names.get(self.activity.language, "Earlier turn")

    @property
    def is_earlier(self) -> bool:
        """It is no step of this turn."""
        return "earlier-" in self.id

    @property
    def lines(self) -> list[tuple[int | None, str, bool]]:
        """Each line's number, its text and whether it backs a claim. A gap has no number."""
        return list(_lines(self.activity, set(self.backing)))


@dataclass(frozen=True)
class Result:
    """A chart, table or file that stands with the answer."""

    file: FileView
    step: StepView
    claim: int | None
    """The place of the claim about it, if the answer names it."""
    vector: FileView | None
    """The same chart as SVG."""


@dataclass(frozen=True)
class RunView:
    """Each part is worked out on first use."""

    run: RecordedRun
    show: Callable[[Artifact], FileView] = lambda file: FileView(file.name, file.size, None, None)
    prefix: str = ""
    """Of its ids, so that runs can share a page."""
    page: str = ""
    """Where claims link to their steps."""
    dismissed: Collection[int] = ()
    """The places of claims."""

    @property
    def look(self) -> Look:
        return look_of(self.run.status)

    @cached_property
    def facts(self) -> dict[str, str]:
        return facts_of(self.run)

    @property
    def caveat(self) -> str:
        return OLDER_RULES if self.run.has_answer and auditing.is_outdated(self.run) else ""

    @cached_property
    def timeline(self) -> Timeline:
        return timeline_of(self.run.activities)

    @cached_property
    def steps(self) -> list[StepView]:
        """Its own, those of earlier turns, and whatever else a claim rests on."""
        lines: dict[str | None, set[int]] = defaultdict(set)
        for claim in self.run.claims:
            lines[claim.span_id].update(filter(None, [claim.line]))
        earlier = enumerate(self.run.earlier_steps, 1)
        named = [(f"earlier-{at}", step) for at, step in earlier if step.is_code or step.span_id in lines]
        named += [(f"step-{step.number}", step) for step in self.run.steps]
        return [
            StepView(step, self.prefix + name, self.files(step), lines.get(step.span_id, ()))
            for name, step in named
        ]

    @cached_property
    def claims(self) -> list[ClaimView]:
        steps = {view.activity.span_id: view for view in self.steps}
        return [
            _claim(f"{self.prefix}claim-{at}", claim, steps.get(claim.span_id or ""), at in self.dismissed)
            for at, claim in enumerate(self.run.claims)
        ]

    @cached_property
    def answer(self) -> Markup:
        from workings.render.answer import answer_html

        def mark(index: int, text: Markup) -> str:
            view = self.claims[index]
            sign = (
                Markup('<span class="sign">{0.sign} {0.label}</span>').format(view)
                if view.needs_a_look
                else ""
            )
            return Markup(
                '<a class="claim {0.tone}" href="{1}#{0.target}" title="{0.label}: {0.claim.reason}"'
                ' data-claim="{2}">{3}{4}</a>'
            ).format(view, self.page, index, text, sign)

        return answer_html(self.run.answer, self.run.claims, mark)

    @cached_property
    def results(self) -> list[Result]:
        """What the answer names, and what this turn made. Tables shown on the way are left to the steps."""
        worked = [step.id for step in self.steps if step.activity.number and step.activity.ok is not False]
        about_files = [(at, each) for at, each in enumerate(self.claims) if each.claim.kind == "file"]
        results = {}
        outdated = redrawn((step.artifacts or (), step.passages) for step in self.run.steps)
        for step in self.steps:
            tables = {file.name for file in step.activity.artifacts or () if file.kind == "table"}
            drawn = {
                file.name.removesuffix(".png") + ".svg": file.name for file in step.files if file.picture
            }
            vectors = {drawn[file.name]: file for file in step.files if file.name in drawn}
            for file in step.files:
                base = file.name.rpartition("/")[2]
                named = (
                    at for at, each in about_files if each.step_id == step.id and base in each.claim.text
                )
                claim = next(named, None)
                is_last = step.id in (worked[-1:] if file.name in tables else worked)
                if claim is not None or (is_last and file.name not in drawn and file.name not in outdated):
                    results[file.name] = Result(file, step, claim, vectors.get(file.name))
        return list(results.values())

    def files(self, step: Step) -> list[FileView]:
        views = list(map(self.show, records := step.artifacts or ()))
        for at, file in enumerate(records):
            if file.name.lower().endswith(_PREVIEWED):
                own = (each for each in step.passages if each.file == file.name and each.kind != "unread")
                views[at] = replace(views[at], passages=tuple(islice(own, _PASSAGES_SHOWN)))
        return without_repeats(views, records)


def _claim(row_id: str, claim: Claim, step: StepView | None, is_dismissed: bool) -> ClaimView:
    if step is None:
        return ClaimView(claim, row_id, is_dismissed=is_dismissed)
    has_line = claim.line and claim.line <= (step.activity.output or "").count("\n") + 1
    return ClaimView(
        claim, f"{step.id}-line-{claim.line}" if has_line else step.id, step.title, step.id, is_dismissed
    )


def without_repeats(files: list[FileView], records: Sequence[Artifact]) -> list[FileView]:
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
