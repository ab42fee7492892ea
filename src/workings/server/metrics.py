"""Prometheus metrics. They count requests and sandboxes, and name no key."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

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

from workings.server.state import State

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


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
