"""Compares a step with its record."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from workings.records import Artifact, Step
from workings.replay.contents import LARGEST_BYTES, same_content
from workings.replay.edits import changes_a_file
from workings.replay.results import FileResult, Status, StepResult
from workings.replay.script import local_name
from workings.sandbox import Cell
from workings.sandbox.names import USUAL_WORKDIR

_DIFF_LINES = 12
_INCIDENTAL = [
    (re.compile(r"/files/input/[\da-f]{16}"), USUAL_WORKDIR),  # Anthropic's $INPUT_DIR and $OUTPUT_DIR
    (re.compile(r"/files/output/[\da-f]{16}"), f"{USUAL_WORKDIR}/outputs"),
    (re.compile(r"\x1b\[[\d;]*m"), ""),
    (re.compile(r"(?<= at )0x[\da-fA-F]{6,16}\b|\b0x7[\da-f]{11}\b"), "0x"),
    (re.compile(r"\bnp\.(?:float|int|str_)\d*\(([^()]{0,200})\)"), r"\1"),
    (re.compile(r"^<Figure size .*>$|^Out ?\[\d+\]:", re.M), ""),
    (re.compile(r"^\S[^\n:]{0,300}:\d+: \w*Warning: .*(?:\n  .*)?", re.M), ""),
]
_TRACEBACK = re.compile(r"^(?:-{20,}\n)?(?:\w+ +)?Traceback \(most recent call last\)", re.M)
_EXCEPTION = re.compile(r"^(?:\w{1,60}\.){0,9}(\w{0,60}(?:Error|Exception|Interrupt|Exit))\b(?::.*)?$", re.M)
_EDITORS_OWN = re.compile(r"\[There is more\..*|.* is an image\.")
_NO_FILE = re.compile(r"FileNotFoundError|No such file|There is no file|unable to open database")


def compare_step(step: Step, cell: Cell, relocate: Callable[[str], str], *, lacks_input: bool) -> StepResult:
    """`lacks_input`: a recorded input is missing, or an earlier step failed for want of a file."""
    files = tuple(_compare_files(step, cell, relocate))
    old, new = (_lines(relocate(text)) for text in (step.output or "", cell.output))
    status, reason = _judge(step, cell, old, new, files, lacks_input)
    shows_diff = status == "differs" and step.language != "edit"
    diff = _diff(old, new) if shows_diff else ()
    return StepResult(step.number, step.span_id, step.language, status, reason, diff, files)


def failure(cell: Cell) -> str:
    text = str(cell.error or cell.status)
    last_words = cell.stderr.strip().rpartition("\n")[2] if cell.exit_code else ""
    return " ".join(f"{text} {last_words}".split())[:300]


def _judge(
    step: Step, cell: Cell, old: list[str], new: list[str], files: Sequence[FileResult], lacks_input: bool
) -> tuple[Status, str]:
    failed = step.failed
    if step.was_interrupted and cell.ok:
        return "interrupted", "It was interrupted, so only the statements that it had finished were run."
    if not step.code.strip() and step.language != "edit":
        return "unverifiable", "Its code was not recorded."
    if step.language == "sql":
        return "missing_input", cell.error.message if cell.error else ""
    if not cell.ok and not failed:
        if lacks_input or (_NO_FILE.search(cell.output) and not step.ran_here):
            return "missing_input", failure(cell)
        if "code" in step.redacted:
            return "unverifiable", "Part of its code was redacted, and the rest fails."
        return "broke", failure(cell)
    if failed and cell.ok:
        return "differs", "It failed then, and succeeds now."
    if step.language == "edit":
        if failed:
            return "reproduced", "It failed then and changed nothing."
        if not changes_a_file(step) and not _shows_part_of(old, new):
            return "differs", "The file that it viewed differs."
    elif step.output is None or (not step.output and step.ok is None and new):
        return "unverifiable", "It ran, but its output was not recorded."
    elif old != new:
        if step.cut:
            return "unverifiable", "Its recorded output was cut or redacted, and is not the same."
        return "differs", "Its output differs."
    if changed := [file.name for file in files if file.status in ("differs", "missing", "new")]:
        return "differs", f"Its files differ: {', '.join(changed[:5])}."
    if step.cut:
        return "unverifiable", "It is the same as far as it was recorded, but part was cut or redacted."
    if unknown := [file.name for file in files if file.status == "unverifiable"]:
        return (
            "unverifiable",
            f"Its output is the same, but the record cannot vouch for {', '.join(unknown[:5])}.",
        )
    return "reproduced", "It failed in the same way." if failed else ""


def _shows_part_of(view: list[str], file: list[str]) -> bool:
    lines = set(file)
    shown = [line for line in view if not _EDITORS_OWN.fullmatch(line)]
    return all(line in lines or re.sub(r"^\d+:? ", "", line) in lines or line.isdecimal() for line in shown)


def _lines(text: str) -> list[str]:
    """The output without what differs between any two runs, or between two ways of showing the same thing."""
    for pattern, replacement in _INCIDENTAL:
        text = pattern.sub(replacement, text)
    if start := _TRACEBACK.search(text):
        raised = [error[1] + error[0][error.end(1) - error.start() :] for error in _EXCEPTION.finditer(text)]
        text = text[: start.start()] + (raised[-1] if raised else text[start.end() :])
    return [" ".join(words) for line in text.splitlines() if (words := line.split())]


def _diff(old: list[str], new: list[str]) -> tuple[str, ...]:
    # Comparing is quadratic at worst, so it starts at the first difference and looks only a little further.
    same = next((n for n, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), None)
    start = min(len(old), len(new)) if same is None else same
    lines = difflib.unified_diff(old[start : start + 200], new[start : start + 200], n=0, lineterm="")
    changed = [f"{line[0]} {line[1:200]}" for line in islice(lines, 2, None) if line[0] != "@"]
    by_sign = ([line for line in changed if line[0] == sign][: _DIFF_LINES // 2] for sign in "-+")
    return tuple(line for side in by_sign for line in side)


def _compare_files(step: Step, cell: Cell, relocate: Callable[[str], str]) -> Iterator[FileResult]:
    # Other systems record some of a step's files, and draw charts in their own way.
    ours = step.ran_here
    old, new = _by_place(step.artifacts or ()), _by_place(cell.artifacts)
    for place, before in old.items():
        after = new.get(place)
        if after and before.sha256 == after.sha256:
            yield FileResult(before.name, "identical")
        elif not ours and (before.kind != "file" or not before.is_stored):
            yield FileResult(before.name, "unverifiable")
        elif after is None:
            yield FileResult(before.name, "missing")
        elif not before.is_stored:
            yield FileResult(before.name, "unverifiable")
        else:
            small = max(before.size, after.size) <= LARGEST_BYTES
            alike = small and same_content(before.read(), after.read())
            if small and not alike and step.language == "edit":  # its paths were made to lead here
                then, now = (
                    relocate(f.read().decode(errors="replace")).splitlines() for f in (before, after)
                )
                alike = then == now
            yield FileResult(before.name, "same_content" if alike else "differs")
    if ours and step.artifacts is not None:
        yield from (FileResult(file.name, "new") for place, file in new.items() if place not in old)


def _by_place(files: Iterable[Artifact]) -> dict[object, Artifact]:
    """A file goes by its name. What was displayed goes by its turn, since its name counts all before it."""
    seen: Counter[tuple[str, str]] = Counter()
    placed: dict[object, Artifact] = {}
    for file in files:
        sort = (file.kind, file.media_type)
        seen[sort] += 1
        placed[local_name(file.name) if file.kind == "file" else (sort, seen[sort])] = file
    return placed
