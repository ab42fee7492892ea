"""What one run adds to the overview."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from workings.grading.grades import Grade, Review
from workings.grading.reviews import flag_on
from workings.records import RecordedRun
from workings.store.flags import CLAIMS_RULE
from workings.store.tallies import RUNS, Share
from workings.trace.origin import is_trial

DIMENSIONS = ("version", "environment", "service", "model", "user", "session", "tag")
OUTCOMES = ("flagged", "cautioned", "failed", "finding")
"""A run has each or not. They are causes too, so that a share leads to its runs."""
STEPS_A_DOUBLING = 8
"""Of the bins in which times are counted."""

_FROM_TAGS = ("user", "environment", "service")
_SHORTEST_SECONDS = 0.001
_MOST_CAUSES = 30


def is_counted(run: RecordedRun) -> bool:
    """Trials and replays are not what an agent did for its users."""
    return run.root.kind == "agent" and run.status != "running" and not (is_trial(run.tags) or run.replay_of)


def share_of(run: RecordedRun, start: int, grades: Sequence[Grade], reviews: Mapping[str, Review]) -> Share:
    """What a reviewer has dismissed does not count."""
    dismissed = {flag_id for flag_id, review in reviews.items() if review.decision == "dismissed"}
    flagged = [claim for claim in run.claims if claim.flagged and flag_on(claim, run).id not in dismissed]
    results = (result for grade in grades if not grade.stale for result in grade.results)
    broken = [each.rule for each in results if any(flag.id not in dismissed for flag in each.findings)]
    errors = [
        each.error.name for each in run.activities if each.error and each.error.name and not each.internal
    ]
    causes = [f"claim:{claim.status}" for claim in flagged]
    causes += [f"caution:{caution.kind}" for caution in run.cautions]
    causes += [f"status:{run.status}"] if run.failed else []
    causes += [f"error:{name[:80]}" for name in errors]
    causes += [f"rule:{rule}" for rule in broken if rule not in (CLAIMS_RULE, "cautions_disclosed")]
    happened = dict(zip(OUTCOMES, (flagged, run.cautions, run.failed, broken), strict=True))
    causes = [*(name for name in OUTCOMES if happened[name]), *list(dict.fromkeys(causes))[:_MOST_CAUSES]]

    sums: dict[str, float] = dict.fromkeys((RUNS, *causes), 1)
    sums |= {
        "graded": int(bool(grades)),
        "input_tokens": run.usage.input_tokens,
        "output_tokens": run.usage.output_tokens,
    }
    for name, amount in (("cost", run.cost), ("seconds", run.seconds)):
        if amount is not None:
            sums |= {f"{name}:count": 1, f"{name}:sum": amount, f"{name}:squares": amount**2}
    if run.seconds is not None:
        sums[f"took:{round(math.log2(max(run.seconds, _SHORTEST_SECONDS)) * STEPS_A_DOUBLING)}"] = 1
    groups = _groups(run)
    return Share(start, next(iter(groups.get("environment", ())), ""), groups, sums, causes)


def _groups(run: RecordedRun) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = defaultdict(list)
    for name, value in (("version", run.revision), ("model", run.model), ("session", run.conversation_id)):
        if value:
            groups[name].append(value)
    for tag in run.tags:
        name, _, value = tag.partition("=")
        name, value = (name, value) if name in _FROM_TAGS and value else ("tag", tag)
        groups[name].append(value)
    return dict(groups)
