"""Checks each number, date, file and action in an answer against the steps that ran. No model is involved."""

from dataclasses import dataclass, replace
from typing import Any

from workings.records import Claim, RecordedRun
from workings.records.claim import cautions_of
from workings.records.derivation import Caution

RULES = 5
"""The version of the rules. Raise it with any change that could judge a stored run differently."""


def claims_in(run: RecordedRun) -> list[Claim]:
    """The claims in the answer, in reading order. Nothing is run and no model is asked."""
    from workings.auditing import verdicts  # its word lists take longer to load than a sandbox takes to start

    return verdicts.claims_in(run)


def audited(run: RecordedRun) -> RecordedRun:
    """With its claims as today's rules judge them."""
    return replace(run, claims=tuple(claims_in(run)), audit_rules=RULES)


def is_outdated(run: RecordedRun) -> bool:
    """Was it audited under older rules, and could it be audited again?"""
    return run.has_content and run.root.has_ended and (run.audit_rules or RULES) < RULES


@dataclass(frozen=True)
class Audit:
    """What backs each claim in one answer. Backed is not the same as correct."""

    id: str
    answer: str
    """Empty if the run gave none. There is then nothing to check, which is not a pass."""
    claims: tuple[Claim, ...]
    outdated: bool = False
    """It was stored under older rules. `workings audit --update` applies today's."""

    @classmethod
    def of(cls, run: RecordedRun) -> "Audit":
        return cls(run.id, run.answer if run.answered else "", run.claims, is_outdated(run))

    @property
    def flagged(self) -> tuple[Claim, ...]:
        return tuple(claim for claim in self.claims if claim.flagged)

    @property
    def cautions(self) -> tuple[Caution, ...]:
        return cautions_of(self.claims)

    @property
    def unverifiable(self) -> tuple[Claim, ...]:
        return tuple(claim for claim in self.claims if claim.status == "unverifiable")

    def to_json(self) -> dict[str, Any]:
        claims = [claim.to_json() for claim in self.claims]
        return {
            "id": self.id,
            "claims": claims,
            "cautions": [caution.to_json() for caution in self.cautions],
            "has_answer": bool(self.answer.strip()),
            "outdated": self.outdated,
        }
