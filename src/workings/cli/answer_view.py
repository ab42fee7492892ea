"""Shows a finished run on stdout: the answer, what backs each figure, and where its files are."""

from collections.abc import Sequence
from pathlib import Path

from rich.table import Table
from rich.text import Text

from workings.agent import Run
from workings.cli.output import console, counted, dollars, duration, one_line, safe
from workings.grading.audit import Claim

_FILES_LISTED = 20


def show_run(run: Run, saved: Sequence[Path]) -> None:
    screen = console()
    screen.print(_marked(run), soft_wrap=True)
    if run.claims:
        screen.print("\nWorkings", style="bold")
        screen.print(_claims(run.claims))
    if flagged := sum(claim.flagged for claim in run.claims):
        screen.print(f"Not backed by code that ran: {counted(flagged, 'claim')}, marked with !", style="red")
    if saved:
        screen.print("\nFiles", style="bold")
        for path in saved[:_FILES_LISTED]:
            screen.out(f"  {safe(path)}")
        if len(saved) > _FILES_LISTED:
            screen.out(f"  and {len(saved) - _FILES_LISTED:,} more")
    usage = run.usage
    facts = [duration(usage.seconds), counted(usage.input_tokens + usage.output_tokens, "token")]
    facts += [dollars(usage.cost)] if usage.cost else []
    screen.out(f"\n{', '.join(facts)}. The whole trace: workings show {run.trace_id[:12]}", style="dim")


def _marked(run: Run) -> Text:
    """The answer with a word after each claim that is not backed, so that the mark survives a pipe."""
    text, done = Text(), 0
    for claim in sorted(run.claims, key=lambda claim: claim.start):
        if claim.start < done:
            continue
        text.append(safe(run.answer[done : claim.start]))
        text.append(safe(claim.text), f"bold {_colour(claim)}")
        if claim.flagged or claim.status == "unverifiable":
            text.append(f" [{'!' if claim.flagged else '?'} {claim.status}]", _colour(claim))
        done = claim.end
    return text.append(safe(run.answer[done:]))


def _claims(claims: Sequence[Claim]) -> Table:
    table = Table.grid(padding=(0, 2))
    for _ in range(5):
        table.add_column(overflow="fold")
    for claim in claims:
        backed = not claim.flagged and claim.status != "unverifiable"
        note = (claim.evidence or claim.reason) if backed else (claim.reason or claim.evidence)
        table.add_row(
            Text("!" if claim.flagged else " " if backed else "?", _colour(claim)),
            Text(one_line(claim.text, 60)),
            Text(claim.status, _colour(claim)),
            f"step {claim.step}" if claim.step else "",
            Text(one_line(note or "", 200)),
        )
    return table


def _colour(claim: Claim) -> str:
    return "red" if claim.flagged else "yellow" if claim.status == "unverifiable" else "green"
