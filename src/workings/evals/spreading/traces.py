"""Moves a finished trace from a worker's scratch store to the real one, as a run of our own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from workings.store import Store
from workings.trace import keys
from workings.trace.cleaning import clean_span, redactor_for
from workings.trace.export import configured_exporter
from workings.trace.records import Totals, Trace
from workings.trace.storage import load_trace, save_span, summary_changes

_COUNTED = ("model", "steps", "input_tokens", "output_tokens", "cost")


@dataclass(frozen=True)
class Finished:
    trace: Trace
    counted: Mapping[str, Any]
    """The columns of its summary that the recorder added up."""

    @property
    def files(self) -> dict[str, int]:
        """Their sizes, by hash."""
        listed = (file for span in self.trace.spans for file in span.attributes.get(keys.ARTIFACTS, ()))
        return {file["sha256"]: file["size"] for file in listed if file.get("stored")}


def read_finished(store: Store, trace_id: str) -> Finished:
    summary = store.traces.summary(trace_id)
    return Finished(load_trace(store, trace_id), {name: getattr(summary, name) for name in _COUNTED})


def store_finished(store: Store, runs: Sequence[Finished]) -> None:
    """All of them or none. Their files are stored already."""
    # Again, since this machine knows secrets that the worker does not.
    redactor = redactor_for(store)
    cleaned = [Trace(tuple(clean_span(span, store, redactor) for span in run.trace.spans)) for run in runs]
    with store.traces.transaction():
        for run, trace in zip(runs, cleaned, strict=True):
            for span in sorted(trace.spans, key=lambda span: span is not trace.root):
                counted = run.counted if span is trace.root else {}
                save_span(store, span, {**summary_changes(span, Totals(), Totals()), **counted})
    if exporter := configured_exporter():
        for trace in cleaned:
            for span in trace.spans:
                if span.end is not None:
                    exporter.add(span, trace.root)
