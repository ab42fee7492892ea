"""Prometheus metrics. They name no key."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector
from starlette.types import Scope

from workings.server.keys import LOCAL
from workings.server.siblings import FIRST
from workings.server.state import State
from workings.store.chores import EARLIER, ENDED

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_OF_RUNS = {
    "runs": ("workings_runs", "Agents' runs that have ended, here or elsewhere."),
    "flagged": ("workings_flagged_runs", "Runs with a flagged claim."),
    "cautioned": ("workings_cautioned_runs", "Runs with a caution."),
    "failed": ("workings_failed_runs", "Runs that failed."),
    "graded": ("workings_graded_runs", "Runs with a grade."),
    "finding": ("workings_runs_with_findings", "Runs in which a rubric found a fault."),
    "input_tokens": ("workings_input_tokens", "Tokens that the runs' models read."),
    "output_tokens": ("workings_output_tokens", "Tokens that the runs' models wrote."),
    "cost:sum": ("workings_cost_dollars", "What the runs cost, where that is known."),
}


class Metrics:
    def __init__(self, state: State) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        labels = ("method", "route", "status")
        self._requests = Counter("workings_requests", "Requests answered.", labels, registry=registry)
        self._seconds = Histogram(
            "workings_request_seconds", "Time to the last byte.", ["route"], registry=registry
        )
        Gauge("workings_sandboxes", "Live sandboxes.", registry=registry).set_function(
            lambda: len(state.pool)
        )
        self._of_runs = {name: Counter(*about, registry=registry) for name, about in _OF_RUNS.items()}
        self._causes = Counter("workings_causes", "Runs with this cause.", ["cause"], registry=registry)
        self._deliveries = Counter(
            "workings_alerts", "Tries to deliver an alert.", ["outcome"], registry=registry
        )

        def waiting() -> int:
            chores = state.store_of(LOCAL).chores
            return chores.count(ENDED, EARLIER, of_all_owners=True) if state.siblings.number == FIRST else 0

        about = "Runs that are not yet counted or graded, up to 10,000."
        Gauge("workings_waiting_runs", about, registry=registry).set_function(waiting)

    def count_run(self, before: Mapping[str, float], now: Mapping[str, float]) -> None:
        """A run that has grown adds what is new. Errors and rules have names that anyone can choose."""
        for name, amount in now.items():
            if (more := amount - before.get(name, 0)) > 0:
                if name in self._of_runs:
                    self._of_runs[name].inc(more)
                elif name.startswith(("claim:", "caution:")):
                    self._causes.labels(name).inc(more)

    def count_delivery(self, outcome: str) -> None:
        self._deliveries.labels(outcome).inc()

    def observe(self, scope: Scope, status: int, seconds: float) -> None:
        route = getattr(scope.get("route"), "path", "other")  # never the path itself, which anyone can vary
        self._requests.labels(
            scope["method"] if scope["method"] in _METHODS else "other", route, status
        ).inc()
        self._seconds.labels(route).observe(seconds)

    def text(self, others: Sequence[bytes] = ()) -> bytes:
        """`others` are the texts of the server's other processes, which are added to this one's."""
        own = generate_latest(self._registry)
        return generate_latest(_Sum([own, *others])) if others else own


class _Sum(Collector):
    def __init__(self, texts: Sequence[bytes]) -> None:
        self._texts = texts

    def collect(self) -> Iterable[Metric]:
        families: dict[str, Metric] = {}
        values: dict[tuple[str, str, tuple[tuple[str, str], ...]], list[float]] = defaultdict(list)
        for text in self._texts:
            for family in text_string_to_metric_families(text.decode()):
                families.setdefault(family.name, Metric(family.name, family.documentation, family.type))
                for sample in family.samples:
                    values[family.name, sample.name, tuple(sample.labels.items())].append(sample.value)
        for (family_name, name, labels), each in values.items():
            is_a_moment = name.endswith(("_created", "_start_time_seconds"))
            families[family_name].add_sample(name, dict(labels), min(each) if is_a_moment else sum(each))
        return families.values()
