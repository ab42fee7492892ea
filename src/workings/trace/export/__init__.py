"""Sends finished spans over OTLP when the standard variables ask for it. The SDK is imported only then.

No tracer provider is made or touched, so the program's own OpenTelemetry set-up stays as it is.
"""

import logging
import os
import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from workings.trace.export.sender import Sender

log = logging.getLogger(__name__)

_senders: dict[object, "Sender | None"] = {}
_lock = threading.Lock()


def configured_exporter() -> "Sender | None":
    """This process's sender for the variables as they are now, or None if there is to be no export."""
    if not _is_wanted():
        return None
    variables = frozenset((name, os.environ.get(name)) for name in os.environ if name.startswith("OTEL_"))
    with _lock:
        if variables not in _senders:
            _senders[variables] = _new_sender()
        return _senders[variables]


def _is_wanted() -> bool:
    if named := os.environ.get("OTEL_TRACES_EXPORTER", "").replace(",", " ").lower().split():
        wanted = "otlp" in named
    else:
        wanted = bool(_option("ENDPOINT"))
    return wanted and os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() != "true"


def _option(name: str) -> str:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(
        f"OTEL_EXPORTER_OTLP_{name}", ""
    )


def _new_sender() -> "Sender | None":
    from workings.trace.export.sender import Sender

    if _option("PROTOCOL").strip() == "grpc":
        log.warning(
            "Traces are stored but not exported: workings sends OTLP over HTTP, not gRPC. "
            "Set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf and name the collector's HTTP port."
        )
        return None
    try:
        return Sender()
    except Exception as error:  # the SDK raises many kinds, and none of them should stop a run
        log.warning("Traces are stored but not exported: the OTEL_* variables cannot be used (%s).", error)
        return None


def _forget_senders() -> None:
    """A forked child has none of its parent's threads, and must not send the parent's spans again."""
    global _lock
    _lock = threading.Lock()
    _senders.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_senders)
