"""The server's log: one JSON object a line. It has no query and no key."""

import json
import logging
import sys
from contextvars import ContextVar
from typing import Any

from starlette.types import Scope

from workings.text import iso_time
from workings.trace.recorder import current_span
from workings.trace.redaction import Redactor

log = logging.getLogger("workings.requests")

_FIELDS = ("owner", "trace_id", "more_trace_ids", "method", "path", "status", "seconds", "problem")
_MOST_TRACES = 20
_ASKED_ALL_THE_TIME = ("/health", "/metrics", "/static/")
_of_the_request: ContextVar[dict[str, Any] | None] = ContextVar("workings_request", default=None)


class _AsJson(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": iso_time(int(record.created * 1e9)),
            "level": record.levelname.lower(),
        }
        line |= {"logger": record.name, "message": record.getMessage()}
        traces = (_of_the_request.get() or {}).get("traces") or [
            span.trace_id for span in [current_span()] if span
        ]
        line |= {"trace_id": traces[0]} if traces else {}
        line |= {name: value for name in _FIELDS if (value := getattr(record, name, None)) not in (None, [])}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        for name in ("message", "problem", "traceback") if record.levelno > logging.INFO else ():
            line |= {name: Redactor().redact(line[name])} if name in line else {}
        return json.dumps(line, default=str)


def write_to_stderr(level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_AsJson())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("workings").setLevel(level.upper())


def begin_request() -> None:
    _of_the_request.set({"traces": []})


def note_trace(trace_id: str | None) -> None:
    """For the line of the request that is being answered."""
    request = _of_the_request.get()
    if request and trace_id and len(request["traces"]) < _MOST_TRACES and trace_id not in request["traces"]:
        request["traces"].append(trace_id)


def note_problem(message: str) -> None:
    if request := _of_the_request.get():
        request["problem"] = message


def end_request(scope: Scope, status: int, seconds: float) -> None:
    path, request = scope["path"], _of_the_request.get() or {"traces": []}
    usual = logging.DEBUG if path.startswith(_ASKED_ALL_THE_TIME) else logging.INFO
    level = logging.ERROR if status >= 500 else logging.WARNING if status >= 400 else usual
    about = {
        "method": scope["method"],
        "path": path[:200],
        "status": status or None,
        "seconds": round(seconds, 4),
    }
    about |= {"owner": scope.get("workings.owner"), "problem": request.get("problem")}
    about |= {
        "trace_id": scope.get("path_params", {}).get("trace", "")[:64] or None,
        "more_trace_ids": request["traces"][1:],
    }
    log.log(level, "A request was answered.", extra=about)
