"""A run as one HTML file."""

import base64
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from markupsafe import Markup

from workings.grading.audit import Claim, audit_transcript
from workings.render.answer import answer_html
from workings.render.pages import render_page
from workings.render.pictures import picture_type
from workings.trace import keys
from workings.trace.recorded import Recorded
from workings.trace.transcript import FileRecord, Step

_LARGEST_DOWNLOAD = 10 << 20
_ALL_FILES = 50 << 20
_LINES_AT_EACH_END = 100
_LONGEST_LINE = 2000
_SIGNS = {"computed": "✓", "derived": "=", "given": "·", "unverifiable": "?"}


@dataclass(frozen=True)
class ClaimView:
    claim: Claim
    target: str
    """The id of its line, of its step, or of its row in the list of claims."""
    source: str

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


class _Files:
    """Embeds files until the report has no more room."""

    def __init__(self) -> None:
        self._room = _ALL_FILES

    def view(self, file: FileRecord) -> FileView:
        if file.open is None or file.size > min(_LARGEST_DOWNLOAD, self._room):
            return FileView(file.name, file.size, None, None)
        self._room -= file.size
        return FileView(file.name, file.size, base64.b64encode(file.read()).decode(), picture_type(file))


def report_of(run: Recorded) -> str:
    transcript = run.transcript
    claims = audit_transcript(transcript)
    steps = list(_steps(run, claims))
    by_span = {view.step.span_id: view for view in steps}
    views = [_claim(index, claim, by_span.get(claim.span_id)) for index, claim in enumerate(claims)]

    def mark(index: int, text: Markup) -> str:
        view = views[index]
        label = view.claim.status if view.tone in ("flagged", "unknown") else ""
        return Markup(
            '<a class="claim {}" href="#{}" title="{}: {}">{}<span class="sign">{}</span></a>'
        ).format(
            view.tone, view.target, view.claim.status, view.claim.reason, text, f"{view.sign} {label}".strip()
        )

    return render_page(
        "report.html",
        run=run,
        transcript=transcript,
        answer=answer_html(transcript.answer, claims, mark),
        claims=views,
        steps=steps,
        facts=[(name, value) for name, value in _facts(run) if value],
    )


def _claim(index: int, claim: Claim, step: StepView | None) -> ClaimView:
    if step is None:
        return ClaimView(claim, f"claim-{index}", "")
    has_line = any(number == claim.line for number, _, backs in step.lines if backs)
    return ClaimView(claim, f"{step.id}-line-{claim.line}" if has_line else step.id, step.title)


def _steps(run: Recorded, claims: Sequence[Claim]) -> Iterator[StepView]:
    transcript, files = run.transcript, _Files()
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
        shown = _without_repeats([files.view(file) for file in step.artifacts or ()], step)
        yield StepView(name, title, step, seconds.get(step.span_id or ""), list(_lines(step, backing)), shown)


def _without_repeats(files: list[FileView], step: Step) -> list[FileView]:
    """A chart that the code saved is also captured as a figure, and is shown once."""
    kinds = [file.kind for file in step.artifacts or ()]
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


def _facts(run: Recorded) -> Iterator[tuple[str, object]]:
    trace, totals = run.trace, run.trace.totals

    def stated(key: str) -> object:
        return next((span.attributes[key] for span in trace.spans if span.attributes.get(key)), None)

    def listed(key: str) -> str:
        value = stated(key)
        pairs = value.items() if isinstance(value, Mapping) else ()
        return ", ".join(f"{name}\u00a0{item}" for name, item in pairs)

    tokens = f"{totals.input_tokens:,} in, {totals.output_tokens:,} out"
    cached = f"; {totals.cache_read_tokens:,} read from a cache" if totals.cache_read_tokens else ""
    network = stated(keys.NETWORK)
    yield "Status", trace.status
    yield "Model", stated(keys.MODEL)
    yield "Tokens", "not recorded" if run.tokens is None else tokens + cached
    yield "Cost", "unknown" if run.cost is None else f"${run.cost:.4f}"
    yield "Time", "not recorded" if run.seconds is None else f"{run.seconds:.1f} s"
    if run.seconds is not None and 0 < trace.root.start < 1 << 63:
        yield "Started", f"{datetime.fromtimestamp(trace.root.start / 1e9, UTC):%Y-%m-%d %H:%M} UTC"
    yield "Inputs", ", ".join(file.name for file in run.transcript.inputs)
    yield "Runtime", stated(keys.RUNTIME)
    yield "Libraries", listed(keys.LIBRARIES)
    yield "Isolation", stated(keys.ISOLATION)
    if stated(keys.ISOLATION):
        yield "Network", ", ".join(map(str, network)) if isinstance(network, list) else "none"
    yield "Limits", listed(keys.LIMITS)
    yield "Imported from", run.format
    yield "Run", run.id
