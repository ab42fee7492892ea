"""Notes the steps that other agents run in our sandboxes, so that their own traces can be joined to them."""

import hashlib
import re
from contextvars import ContextVar

from workings.store import Store
from workings.trace import keys
from workings.trace.origin import caller_span
from workings.trace.spans import Span

KIND = "step that ran here"
traceparent: ContextVar[str] = ContextVar("workings_traceparent", default="")
"""The header of the request that is being answered."""

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-")


def code_key(code: str) -> str:
    return hashlib.sha256(code.strip().encode(errors="replace")).hexdigest()[:32]


def note(store: Store, step: Span, *, is_of_a_sandbox: bool) -> None:
    """By the caller's trace if that is known, and by its code if no agent of ours asked for it."""
    sent = _TRACEPARENT.match(traceparent.get())
    caller = sent.groups() if sent else tuple(caller_span().values())
    parents = [*caller[:1], *([code_key(step.attributes.get(keys.CODE, ""))] if is_of_a_sandbox else [])]
    record = {"trace_id": step.trace_id, "span_id": step.span_id, "start": step.start, "caller": caller}
    for parent in parents:
        store.resources.put(KIND, f"{step.span_id}:{parent}", record, parent=parent, trace_id=step.trace_id)
