"""Whether finished spans are also sent over OTLP. The OpenTelemetry SDK is imported only if they are."""

from typing import Protocol

from workings.trace.records import Span


class Exporter(Protocol):
    def add(self, span: Span, root: Span) -> None: ...


def configured_exporter() -> Exporter | None:
    return None
