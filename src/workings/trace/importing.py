"""Stores a run that was read from a file, cleaned like one that we recorded."""

import io
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from workings import auditing
from workings.records import Auditing, Claim, RecordedRun
from workings.records.artifact import Opener
from workings.store import Store
from workings.trace import keys
from workings.trace.cleaning import clean_span, redactor_for
from workings.trace.codec import encode
from workings.trace.origin import Tags, tag_list
from workings.trace.runs import as_recorded
from workings.trace.spans import Span, Trace
from workings.trace.storage import load_trace, save_span, usage_columns

_FIRST_REAL_TIME = 10**9  # a run without a date starts in the first second of 1970


@dataclass(frozen=True)
class Imported:
    trace_id: str
    added: bool
    """False if the store had it already."""
    tagged: bool = False
    """It was there already, and has got a tag that it lacked."""


class Importer:
    def __init__(self, store: Store, tags: Tags = ()) -> None:
        self._store = store
        self._tags = tag_list(tags)
        self._redactor = redactor_for(store)

    def add(self, trace: Trace, *, replacing: Callable[[RecordedRun], None] | None = None) -> Imported:
        """Stores all of the run with its audit, or nothing.

        With `replacing`, it takes the place of the trace of its id, and that is called in the same transaction.
        """
        if not replacing and (known := self._stored_as(trace)):
            return Imported(known, added=False, tagged=self._tag(known))
        store = self._store
        contents = {sha256: data for sha256, data in trace.contents.items() if self._may_keep(data)}
        at_hand = contents.keys() | trace.borrowed
        whole = Trace(tuple(_with_files(span, at_hand) for span in self._placed(trace)))
        cleaned = Trace(tuple(clean_span(span, store, self._redactor) for span in whole.spans))
        # A claim's place is counted in the answer as it is stored, where that is stored at all.
        told = cleaned if store.settings.store_content else whole
        run = auditing.audited(as_recorded(told, files=partial(self._opener, contents)))
        verdict = clean_span(audit_span(whole, run.claims, whole.id[-16:]), store, self._redactor)
        counted = usage_columns(run.usage) | {"steps": len(run.steps), "cost": run.cost}
        with store.traces.transaction():
            if replacing:
                store.traces.make_way(whole.id)
                replacing(as_recorded(Trace((*cleaned.spans, verdict))))
            for sha256, data in contents.items() if store.settings.store_content else ():
                store.blobs.keep(f"trace:{whole.id}", sha256, partial(io.BytesIO, data))
            if trace.borrowed:
                store.blobs.hold(f"trace:{whole.id}", trace.borrowed)
            for span in (*cleaned.spans, verdict):
                save_span(store, span, counted if span is cleaned.root else {})
        if replacing:
            store.blobs.collect()
        return Imported(whole.id, added=True)

    def _tag(self, trace_id: str) -> bool:
        store = self._store
        if not self._tags:
            return False
        with store.traces.transaction():
            root = load_trace(store, trace_id).root
            had = list(root.attributes.get(keys.TAGS, ()))
            tags = list(dict.fromkeys([*had, *map(self._redactor.redact, self._tags)]))
            if tags == had or root.end is None:
                return False
            save_span(store, replace(root, attributes={**root.attributes, keys.TAGS: tags}), {})
        return True

    def _opener(self, contents: Mapping[str, bytes], sha256: str) -> Opener:
        return (
            partial(io.BytesIO, contents[sha256])
            if sha256 in contents
            else partial(self._store.blobs.open, sha256)
        )

    def _stored_as(self, trace: Trace) -> str | None:
        if trace.store is not None or self._store.traces.has(trace.id):
            return trace.id
        # An export names the trace that it was made of. Anyone can write that name, so the run is compared.
        original = str(trace.root.attributes.get(keys.TRACE_ID, ""))
        if original and self._store.traces.has(original):
            ours, theirs = (_substance(each) for each in (load_trace(self._store, original), trace))
            return original if ours == theirs else None
        return None

    def _may_keep(self, data: bytes) -> bool:
        """A file cannot be redacted without changing its hash, so a text with a secret is left out."""
        try:
            text = data.decode()
        except UnicodeDecodeError:
            return True
        return self._redactor.redact(text) == text

    def _placed(self, trace: Trace) -> list[Span]:
        """With its tags, and with now as its date if it has none."""
        root = trace.root
        shift = time.time_ns() if root.start < _FIRST_REAL_TIME else 0
        tags = list(dict.fromkeys([*root.attributes.get(keys.TAGS, ()), *self._tags]))
        tagged = replace(root, attributes={**root.attributes, keys.TAGS: tags}) if tags else root
        spans = (tagged if span is root else span for span in trace.spans)
        return [replace(s, start=s.start + shift, end=(s.end or s.start) + shift) for s in spans]


def _with_files(span: Span, contents: Collection[str]) -> Span:
    """Marks as stored only the files that will be."""

    def marked(files: Any) -> Any:
        return files and [file | {"stored": file["sha256"] in contents} for file in files]

    changes = {}
    if files := span.attributes.get(keys.ARTIFACTS):
        changes[keys.ARTIFACTS] = marked(files)
    if steps := span.attributes.get(keys.EARLIER_STEPS):
        changes[keys.EARLIER_STEPS] = [step | {"artifacts": marked(step["artifacts"])} for step in steps]
    return replace(span, attributes={**span.attributes, **changes}) if changes else span


def _substance(trace: Trace) -> object:
    run = as_recorded(Trace(trace.spans))
    steps = [(step.language, step.code, (step.output or "").strip(), step.ok) for step in run.steps]
    return run.question, steps, run.answer


def audit_span(trace: Trace, claims: tuple[Claim, ...], span_id: str) -> Span:
    """For a trace that has ended. It takes no time, and comes after all else."""
    after = max(span.end or span.start for span in trace.spans) + 1
    return Span(
        trace_id=trace.id,
        span_id=span_id,
        parent_id=trace.root.span_id,
        name="audit",
        kind="audit",
        start=after,
        end=after,
        status="ok",
        attributes=encode(Auditing(claims=claims, rules=auditing.RULES)) | {keys.UNRECORDED: ["time"]},
    )
