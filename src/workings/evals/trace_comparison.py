"""Two sets of everyday runs, chosen by tag or revision. Their questions differ, so nothing is paired."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence

from workings.errors import InputError, NotFoundError
from workings.evals.changes import Comparison, change_of
from workings.evals.statistics import FEWEST_UNITS
from workings.store import Store
from workings.store.traces import TraceSummary
from workings.trace.origin import is_trial

MEASURES = ("answered", "flagged", "tokens", "output_tokens", "steps", "cost", "seconds")
_PAGE = 500


def is_selector(reference: str) -> bool:
    return reference.startswith(("tag:", "revision:"))


class _Runs:
    """The finished runs of agents that one selector names."""

    def __init__(self, store: Store, selector: str) -> None:
        self.selector = selector
        self._kind, _, self._wanted = selector.partition(":")
        if not self._wanted:
            raise InputError(f"{selector} needs a {self._kind} after the colon.")
        # So that v1 does not also mean v10.
        self._exact = self._kind == "revision" and bool(store.traces.list(revision=self._wanted, limit=1))
        self.count = self.shared = 0
        self.scripted = self.has_trials = False
        self.revisions: set[str] = set()
        self.values: dict[str, array[float]] = defaultdict(lambda: array("d"))

    def has(self, run: TraceSummary) -> bool:
        if self._kind == "tag":
            return self._wanted in run.tags
        if is_trial(run.tags):
            return False
        return run.revision == self._wanted if self._exact else (run.revision or "").startswith(self._wanted)

    def read(self, store: Store, other: "_Runs") -> None:
        last, tags = None, [self._wanted] if self._kind == "tag" else []
        while page := store.traces.list(tags=tags, after=last, limit=_PAGE):
            last = page[-1].id
            for run in page:
                if run.kind != "sandbox" and run.status != "running" and self.has(run):
                    self._add(run)
                    self.shared += other.has(run)
        if not self.count:
            where = "" if tags else ", outside evaluations,"
            raise NotFoundError(f"No finished run of an agent{where} matches {self.selector!r:.100}.")
        if len(self.revisions) > 1:
            found = ", ".join(map(repr, sorted(self.revisions)[:2]))
            raise InputError(f"More than one revision starts with {self._wanted!r}: {found:.200}.")

    def _add(self, run: TraceSummary) -> None:
        self.count += 1
        self.has_trials |= is_trial(run.tags)
        self.scripted |= (run.model or "").startswith("scripted")
        if self._kind == "revision":
            self.revisions.add(run.revision or "")
        measures = {
            "answered": run.status in ("answered", "ok"),
            "flagged": None if run.flagged is None else run.flagged > 0,
            "tokens": run.input_tokens + run.output_tokens if run.has_usage else None,
            "output_tokens": run.output_tokens if run.has_usage else None,
            "steps": run.steps,
            "cost": run.cost,
            "seconds": run.seconds,
        }
        for name, value in measures.items():
            if value is not None:
                self.values[name].append(max(value, 0))


def compare_traces(store: Store, first: str, second: str, margin: float) -> Comparison:
    a, b = _Runs(store, first), _Runs(store, second)
    a.read(store, b)
    b.read(store, a)
    measures = {
        name: change_of(name, a.values[name], b.values[name], paired=False, margin=margin)
        for name in MEASURES
        if a.values[name] and b.values[name]
    }
    sides = [{"selector": side.selector, "runs": side.count, "scripted": side.scripted} for side in (a, b)]
    return Comparison(
        paired=False,
        a=sides[0],
        b=sides[1],
        margin=margin,
        verdict=measures["answered"].verdict,
        measures=measures,
        warnings=list(_warnings((a, b), a.shared)),
    )


def _warnings(sides: Sequence[_Runs], shared: int) -> Iterator[str]:
    yield "These runs are not paired: a change may come from the questions, and not from the agent."
    if shared:
        yield f"Runs that are on both sides hide a change. There are {shared:,}."
    for name, side in zip("AB", sides, strict=True):
        if side.scripted:
            yield f"{name} has runs of a scripted model, which say nothing about any real one."
        if side.has_trials:
            yield f"{name} has an evaluation's trials. Name the evaluations instead, to pair them by task."
        if side.count < FEWEST_UNITS:
            yield f"It takes at least {FEWEST_UNITS} runs a side to show a change. {name} has {side.count}."
