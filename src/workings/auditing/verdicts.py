"""The audit from end to end: find the claims in an answer, and judge each by the run's evidence."""

from bisect import bisect_left
from dataclasses import replace

from workings.auditing.action_claims import ActionCheck
from workings.auditing.actions import find_actions
from workings.auditing.cautions import Cautions
from workings.auditing.date_claims import judge_date, names_a_period
from workings.auditing.dates import read_dates
from workings.auditing.deliverables import claims_in_files
from workings.auditing.evidence import Evidence
from workings.auditing.file_claims import FileCheck, find_files
from workings.auditing.json_answers import also_in_json
from workings.auditing.markup import blank, without_code_blocks, without_links, without_non_claims
from workings.auditing.mentions import Mention, read_answer
from workings.auditing.number_claims import judge_numbers
from workings.auditing.outdated import with_outdated
from workings.auditing.plain_writing import is_plain_writing, reads_as_result
from workings.auditing.quoted import without_quoted
from workings.auditing.recent import recent_first
from workings.auditing.unasked import possible_givens
from workings.records import RecordedRun
from workings.records.claim import Claim, Kind

_BEFORE_A_YEAR = {"in", "since", "until", "during", "from", "year", "by", "before", "after"}


def claims_in(run: RecordedRun) -> list[Claim]:
    return also_in_json(run, lambda read: recent_first(read, _in_conversation)) if run.answered else []


def _in_conversation(run: RecordedRun) -> list[Claim]:
    run = without_quoted(run, _claims)
    claims = with_outdated(_claims(run), run, _claims)
    if not any(step.passages for step in run.steps):
        return claims
    evidence = Evidence(run)
    # With no data in play, the numbers in a file are what was asked for, as in a README or a sample chart.
    if not (_has_inputs(run) or any(step.language in ("tool", "profile") for step in run.earlier_steps)):
        return claims
    inside = claims_in_files(
        evidence, lambda text: _claims(replace(run, answer=text), evidence), len(run.answer)
    )
    return [*(_with_contents(claim, inside, run) for claim in claims), *inside]


def _with_contents(claim: Claim, inside: list[Claim], run: RecordedRun) -> Claim:
    """A file gets no tick while a figure in it is flagged, or its figures could not be read."""
    if claim.kind != "file" or claim.status != "computed" or not claim.evidence:
        return claim
    name = claim.evidence.rpartition(" bytes, ")[0].rpartition(", ")[0]
    if wrong := next((each for each in inside if each.flagged and each.file == name), None):
        return replace(
            claim, status="unsupported", reason=f"It says {wrong.text} ({wrong.where}), which is flagged."
        )
    passages = (each for step in run.steps if step.number == claim.step for each in step.passages)
    if unread := next((each for each in passages if each.kind == "unread" and each.file == name), None):
        return replace(
            claim, status="unverifiable", reason=f"Not all of its figures were checked: {unread.text}."
        )
    return claim


def _claims(run: RecordedRun, evidence: Evidence | None = None) -> list[Claim]:
    answer = run.answer
    evidence = evidence or Evidence(run)
    plain = is_plain_writing(run)
    claims = []

    # Each reader blanks what it has read, so that "2024" in "sales_2024.csv" is not read again.
    prose = without_code_blocks(answer)
    files = FileCheck(evidence, run.inputs)
    named_files = list(find_files(prose, files.known_names))
    for named in named_files:
        if finding := files.judge(named):
            claims.append(finding.claim(answer, named.start, named.end, "file"))
    actions = ActionCheck(evidence, run)
    file_starts = [claim.start for claim in claims]
    for action in find_actions(prose):
        # Where the sentence names the file, the claim about that file says more.
        first = bisect_left(file_starts, action.sentence_start)
        names_file = any(
            at < action.sentence_start + len(action.sentence) for at in file_starts[first : first + 1]
        )
        if not (names_file and action.deed in ("saved", "charted")) and (finding := actions.judge(action)):
            claims.append(finding.claim(answer, action.start, action.end, "action"))
    unread = without_links(blank(prose, ((named.start, named.end) for named in named_files)))

    dates = list(read_dates(unread))
    for date in () if plain else dates:
        finding = judge_date(date, evidence)
        if finding.backed or not names_a_period(date, evidence):
            claims.append(finding.claim(answer, date.start, date.end, "date"))
    unread = without_non_claims(blank(unread, ((date.start, date.end) for date in dates)))

    text, stated = read_answer(prose, unread)
    stated = [mention for mention in stated if not plain or reads_as_result(mention)]
    judged = judge_numbers(text, stated, evidence)
    givens, cautions = possible_givens(evidence), Cautions(text, stated, evidence, _has_inputs(run))
    for mention, finding in judged.figures:
        if finding.status in ("hardcoded", "unsupported"):
            finding = givens.get(abs(mention.figure.value), finding)
        own = cautions.on(finding.values, mention.place) if finding.backed else ()
        claims.append(finding.claim(answer, mention.figure.start, mention.figure.end, _kind(mention), own))
    for each in judged.statements:
        own = cautions.on(each.finding.values, text.sentence_at(each.start)) if each.finding.backed else ()
        claims.append(each.finding.claim(answer, each.start, each.end, "statement", own))
    return sorted(claims, key=lambda claim: claim.start)


def _has_inputs(run: RecordedRun) -> bool:
    """Or was meant to have, as where the code tried to read a file."""
    return bool(run.inputs) or any(
        call in step.code for step in run.steps for call in (".read_", "load_table(", "run_sql(")
    )


def _kind(mention: Mention) -> Kind:
    follows_cue = _BEFORE_A_YEAR.intersection(mention.before.lower().split()[-1:])
    return "date" if mention.figure.is_year and follows_cue else "number"
