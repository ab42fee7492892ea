"""Makes runs of OTLP spans. A trace's spans may come in any order, over many messages."""

from collections.abc import Iterator
from typing import cast, get_args

from workings.errors import InputError, LimitError
from workings.records import RecordedRun
from workings.records.activity import Kind
from workings.trace import keys
from workings.trace.formats import portable, vocabularies
from workings.trace.formats.builder import Builder, Draft
from workings.trace.formats.fields import Data, text_of
from workings.trace.formats.otlp_foreign import ForeignTrace, placed
from workings.trace.formats.otlp_wire import WireSpan, spans_in
from workings.trace.runs import as_recorded
from workings.trace.spans import Trace

MAX_HELD_SPANS = 1_000_000
_ADDED_ON_EXPORT = (keys.KIND, keys.OPERATION, keys.OPENINFERENCE_KIND, keys.TRACE_ID, keys.CONVERSATION_ID)

Spans = dict[str, WireSpan]


class Collector:
    """Holds spans until the input ends, as only then is a trace known to be whole."""

    def __init__(self) -> None:
        self._traces: dict[tuple[str, str], tuple[int | None, Spans]] = {}
        self._held = 0
        self._last_turns: dict[str, Trace] = {}

    def add(self, record: Data, line: int | None) -> None:
        spans = spans_in(record)
        self._held += len(spans)
        if self._held > MAX_HELD_SPANS:
            raise LimitError(f"it is past the limit of {MAX_HELD_SPANS:,} spans in one file")
        for span in spans:
            # Runs of ours that one caller made share its trace id, and keep their own in an attribute.
            which = span.trace_id, text_of(span.attributes.get(keys.TRACE_ID))
            self._traces.setdefault(which, (line, {}))[1][span.span_id] = span

    def traces(self) -> Iterator[tuple[int | None, Spans]]:
        """Each with the line of its first span. A caller's spans around a run of ours are not a run."""
        callers = {trace_id for trace_id, ours in self._traces if ours}
        for (trace_id, ours), (line, spans) in self._traces.items():
            if (
                ours
                or trace_id not in callers
                or any(vocabularies.kind_of(s.attributes) for s in spans.values())
            ):
                yield line, spans

    def read(self, spans: Spans) -> Trace:
        """A live export sends each turn of a conversation alone, so here each is given those before it."""
        run = built(spans)
        if not (conversation := text_of(run.root.attributes.get(keys.CONVERSATION_ID))):
            return run.finish()
        if (before := self._last_turns.get(conversation)) and before.root.start < (run.root.start or 0):
            follow(run, as_recorded(before))
            run.contents |= before.contents
        self._last_turns[conversation] = run.finish()
        return self._last_turns[conversation]


def follow(run: Builder, before: RecordedRun) -> None:
    """Gives it the turn before as evidence, in the place of what its own messages repeat of that."""
    if keys.EARLIER_QUESTIONS not in run.root.attributes:
        run.root.set(portable.context_after(before))
        run.drafts = [draft for draft in run.drafts if not draft.is_of_an_earlier_turn]


def built(spans: Spans) -> Builder:
    ordered = sorted(spans.values(), key=lambda span: (span.start or 0, span.span_id))
    first = ordered[0]
    record = [vars(span) | {"events": [vars(event) for event in span.events]} for span in ordered]
    for each in record:  # a trace's id is the hash of this, and is the same in every version
        del each["resource"]
    run = Builder("otlp", record, first.attributes.get(keys.TRACE_ID) or first.trace_id)
    tops = [span for span in ordered if span.parent_id not in spans]
    children: dict[str | None, list[WireSpan]] = {}
    for span in ordered:
        children.setdefault(span.parent_id, []).append(span)
    tree = list(tops)
    for span in tree:  # grows as it goes, so parents come before their children
        tree += children.get(span.span_id, ())
    if len(tree) < len(ordered):
        raise InputError(f"in trace {first.trace_id}, some spans are their own ancestors")
    run.root.start, run.root.end = first.start, max(span.end or 0 for span in ordered) or None
    if keys.TRACE_ID in first.attributes:
        _read_ours(run, ordered, tops)
    else:
        ForeignTrace(run, tree, tops).read()
    # A root's parent may be in another service. Then it is told from a part by holding all else, and an answer.
    has_ended = run.said or run.root.ok is False or keys.RUN_STATUS in run.root.attributes
    could_be_whole = len(tops) == 1 and len(tree) > 1 and has_ended
    if not (could_be_whole or any(top.parent_id is None for top in tops)):
        run.root.set({keys.UNRECORDED: [*run.root.attributes.get(keys.UNRECORDED, ()), "root"]})
    return run


def _read_ours(run: Builder, ordered: list[WireSpan], tops: list[WireSpan]) -> None:
    root = tops[0] if len(tops) == 1 else None  # several, when a run died before its root was sent
    drafts: dict[str | None, Draft] = {}
    for span in sorted(ordered, key=lambda span: span is not root):
        kind, attributes = span.attributes.get(keys.KIND), portable.restored(run, span.attributes)
        dropped: tuple[str, ...] = () if span is root else _ADDED_ON_EXPORT
        if kind in ("execution", "edit"):
            dropped += (keys.INPUT, keys.OUTPUT) if kind == "execution" else (keys.INPUT,)
        if keys.EXPORT_CUT in attributes:
            attributes.setdefault(keys.DROPPED_BYTES, 1)
        own = {key: value for key, value in attributes.items() if key not in dropped}
        draft = placed(Draft(span.name, cast(Kind, kind) if kind in get_args(Kind) else "agent", own), span)
        draft.ok, draft.has_output = (not span.failed, True) if span.end else (None, False)
        draft.events = span.events
        drafts[span.span_id] = draft
        if span is root:
            run.root, run.id = draft, own.get(keys.SOURCE_ID, run.id)
        else:
            run.drafts.append(draft)
    for span in ordered:
        drafts[span.span_id].parent = drafts.get(span.parent_id)
