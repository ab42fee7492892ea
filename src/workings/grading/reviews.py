"""The queue of flags that wait for a person, and their decisions."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace

from workings import auditing
from workings.errors import InputError, LimitError, NotFoundError
from workings.grading.grades import Decision, Flag, flag_of
from workings.grading.rules.outcome import ClaimsBacked, claim_finding
from workings.grading.stored import grades_of, reviews_of
from workings.records import Claim, RecordedRun
from workings.store import Store
from workings.store.flags import CLAIMS_RULE
from workings.trace.cleaning import clean_span
from workings.trace.importing import audit_span
from workings.trace.redaction import current_redactor
from workings.trace.runs import as_recorded
from workings.trace.spans import Trace
from workings.trace.storage import load_trace, save_span

_NOTE_CHARACTERS = 10_000
_REVIEWER_CHARACTERS = 200


@dataclass(frozen=True)
class Case:
    """A flag, with what a person needs in view to decide on it."""

    flag: Flag
    trace_id: str
    question: str
    rule: str
    description: str


def all_cases(store: Store) -> Iterator[Case]:
    """Of the newest trace first. Traces are read only as far as the caller goes."""
    for trace_id in store.grades.flagged_traces():
        try:
            yield from cases_of(store, trace_id)
        except NotFoundError:  # deleted meanwhile
            continue


def cases_of(store: Store, reference: str, *, superseded: bool = False) -> list[Case]:
    """A trace's flagged claims, and the findings of its newest grade by each rubric."""
    run = as_recorded(replace(load_trace(store, reference), store=None))  # without its earlier turns
    reviews = reviews_of(store, run.trace_id)
    found = [
        (flag, result.rule, result.description)
        for grade in grades_of(store, run.trace_id, superseded=superseded)
        for result in grade.results
        for flag in result.findings
        if superseded or not grade.stale or (flag.id in reviews and reviews[flag.id].decision != "open")
    ]
    found += [
        (flag_on(each, run), CLAIMS_RULE, ClaimsBacked.__doc__ or "") for each in run.claims if each.flagged
    ]
    cases: dict[str, Case] = {}
    for flag, rule, description in found:
        reviewed = replace(flag, review=reviews.get(flag.id))
        cases.setdefault(flag.id, Case(reviewed, run.trace_id, run.question, rule, description))
    return list(cases.values())


def outdate_grades(store: Store, run: RecordedRun) -> None:
    """For a run that has grown, or was audited again. Each decision holds wherever its flag comes up again."""
    store.grades.outdate(run.trace_id, [flag_on(claim, run).id for claim in run.claims if claim.flagged])


def update_audit(trace: Trace) -> bool:
    """Audits a stored run again if its rules are older than today's, and says whether it did.

    The earlier audit stays in the trace. A decision rests on a claim's text and place, so it holds.
    """
    store, before = trace.store, as_recorded(trace)
    if not (store and auditing.is_outdated(before)):
        return False
    run = auditing.audited(before)
    span = clean_span(audit_span(trace, run.claims, os.urandom(8).hex()), store)
    with store.traces.transaction():
        save_span(store, span, {})
        if run.claims != before.claims:
            outdate_grades(store, run)
    return True


def flag_on(claim: Claim, run: RecordedRun) -> Flag:
    return flag_of(claim_finding(claim, run.span_id), CLAIMS_RULE, run.trace_id, run.span_id)


def dismissed_claims(store: Store, run: RecordedRun) -> set[int]:
    """Their places among its claims."""
    flagged = {at: flag_on(claim, run).id for at, claim in enumerate(run.claims) if claim.flagged}
    reviews = reviews_of(store, run.trace_id) if flagged else {}
    return {at for at, flag in flagged.items() if flag in reviews and reviews[flag].decision == "dismissed"}


def find_case(store: Store, flag_id: str) -> Case:
    flag_id = flag_id.strip()
    start, dash, _ = flag_id.rpartition("-")
    for trace_id in store.grades.flagged_traces(start) if dash and start else ():
        for case in cases_of(store, trace_id, superseded=True):
            if case.flag.id == flag_id:
                return case
    raise NotFoundError(f"There is no flag {flag_id!r:.80}. `workings review` lists them.")


def decide(
    store: Store, case: Case, decision: Decision, reviewer: str, note: str = "", seen: int | None = None
) -> Case:
    """Stores a decision. Earlier ones stay on record. Raises if there are more of them than were `seen`."""
    if len(note) > _NOTE_CHARACTERS:
        raise LimitError(f"A note may have {_NOTE_CHARACTERS:,} characters, not {len(note):,}.")
    if not 0 < len(reviewer.strip()) <= _REVIEWER_CHARACTERS:
        raise InputError(f"A reviewer's name has 1 to {_REVIEWER_CHARACTERS} characters.")
    note = current_redactor().redact(note)
    review = {"rule": case.rule, "decision": decision, "note": note, "reviewer": reviewer.strip()}
    store.grades.add_review(case.trace_id, case.flag.id, review, seen)
    return replace(case, flag=replace(case.flag, review=reviews_of(store, case.trace_id)[case.flag.id]))
