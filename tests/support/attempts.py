"""Attempts for the tests of checks: written out, or made by really running steps."""

import hashlib
import io

from workings.evals.checks import Attempt, parse_check
from workings.evals.checks.bench import Workbench
from workings.evals.playing import play
from workings.grading.replay.script import Action
from workings.sandbox import run_sync
from workings.trace.records import Span
from workings.trace.transcript import FileRecord, Step


def records(files):
    def record(name, content):
        data = content.encode() if isinstance(content, str) else content
        return FileRecord(
            name, "", hashlib.sha256(data).hexdigest(), len(data), open=lambda: io.BytesIO(data)
        )

    return {name: record(name, content) for name, content in files.items()}


def step(code, language="python", ok=True, attributes=None):
    span = Span(
        trace_id="t", span_id="s", name=language, kind="execution", start=0, attributes=attributes or {}
    )
    return Action(span, Step(code, "", ok, language), 1)


def said(answer, question="What is it?", files=None, **more):
    return Attempt(question=question, answer=answer, files=records(files or {}), **more)


def done_by(*steps):
    """The attempt that these steps leave behind, and their playback."""
    script = [step(each) if isinstance(each, str) else each for each in steps]
    played = run_sync(play(script, {}, {}, charts=True))
    return Attempt(question="?", answer="", files=played.files, _shown=played.shown, _script=script), played


def problems(specs, attempt, played=None):
    async def check():
        async with Workbench(attempt, {}, played) as bench:
            return [await parse_check(spec).problem(attempt, bench) for spec in specs]

    return run_sync(check())


def problem(spec, attempt, played=None):
    return problems([spec], attempt, played)[0]


def mistakes(cases, attempt, played=None):
    """Each case is a check, and None if it must pass, or words of the reason why it must fail."""
    found = problems([spec for spec, _ in cases], attempt, played)
    return [
        (spec, reason)
        for (spec, words), reason in zip(cases, found, strict=True)
        if (reason is not None if words is None else words not in (reason or ""))
    ]
