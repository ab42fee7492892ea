"""Builds a trace from what a format tells: who said what, which calls were made and what came back."""

import hashlib
import json
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from workings.errors import LimitError
from workings.prices import list_price
from workings.records import EarlierAnswer, Usage, media
from workings.records.activity import Kind
from workings.trace import codec, keys
from workings.trace.attributes import USAGE
from workings.trace.formats.fields import count, dollars, from_base64, text_of, without_colours
from workings.trace.spans import Event, Span, Trace

MAX_SPANS = 100_000


@dataclass
class Draft:
    """A span that is still being read."""

    name: str
    kind: Kind
    attributes: dict[str, Any]
    parent: "Draft | None" = None
    start: int | None = None
    end: int | None = None
    ok: bool | None = True
    has_output: bool = True
    span_id: str | None = None
    events: tuple[Event, ...] = ()
    is_of_an_earlier_turn: bool = False

    def set(self, attributes: dict[str, Any]) -> None:
        """A value of None is left out."""
        self.attributes.update((key, value) for key, value in attributes.items() if value is not None)

    def finish(self, output: str | None, ok: bool | None) -> None:
        """Says what a call gave. None means that it was not recorded."""
        self.ok, self.has_output = ok, output is not None
        where = {"execution": keys.STDOUT, "tool": keys.TOOL_RESULT}.get(self.kind, keys.OUTPUT)
        self.set({where: output and without_colours(output)})
        if self.kind == "execution" and ok is not None:
            self.set({keys.STATUS: "ok" if ok else "error"})


def stated_usage(
    input: Any = None, output: Any = None, cache_read: Any = None, cache_write: Any = None, cost: Any = None
) -> dict[str, Any]:
    """What one model call used, as its source wrote it, as attributes. Cached tokens are part of `input`."""
    counts = map(count, (input, output, cache_read, cache_write))
    return dict(zip(USAGE, (*counts, dollars(cost)), strict=True))


@dataclass
class Builder:
    format: str
    record: Any
    """What the run is read from. The trace's id is its hash, so the same record is always the same trace."""
    id: Any = None
    root: Draft = field(default_factory=lambda: Draft("", "agent", {}))
    drafts: list[Draft] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    said: list[str] = field(default_factory=list)
    """What the model said since its last call. At the end, this is the answer."""
    earlier_answers: list[EarlierAnswer] = field(default_factory=list)
    steps: int = 0
    contents: dict[str, bytes] = field(default_factory=dict)
    waiting: dict[str, deque[Draft]] = field(default_factory=dict)
    """The calls that have no result yet, by their id."""
    parent: Draft | None = None
    """The subagent that new spans go under."""
    last_step: Draft | None = None
    first_of_the_turn: int = 0
    """The place in `drafts` at which the last question came."""

    def ask(self, text: str) -> None:
        if text.strip():
            if self.said:
                self.earlier_answers.append(
                    EarlierAnswer("\n\n".join(self.said), len(self.questions), self.steps)
                )
            self.questions.append(text)
            self.first_of_the_turn = len(self.drafts)
            self.said.clear()

    def say(self, text: str) -> None:
        if text.strip():
            self.said.append(text)

    def add(self, name: str, kind: Kind, attributes: dict[str, Any]) -> Draft:
        if len(self.drafts) >= MAX_SPANS:
            raise LimitError(f"it is past the limit of {MAX_SPANS:,} spans for one run")
        draft = Draft(name, kind, {}, self.parent)
        draft.set(attributes)
        self.drafts.append(draft)
        self.steps += kind in ("execution", "edit")
        return draft

    def model_call(self, model: Any, usage: dict[str, Any], provider: str | None = None) -> Draft:
        model = text_of(model) or None
        if model and self.parent is None:
            self.root.attributes.setdefault(keys.MODEL, model)
        return self.add("model", "model", {keys.MODEL: model, keys.PROVIDER: provider} | usage)

    def call(self, name: str, kind: Kind, attributes: dict[str, Any], call_id: Any = None) -> Draft:
        """A call whose result is unknown until `finish`."""
        draft = self.add(name, kind, attributes | {keys.TOOL_CALL_ID: text_of(call_id) or None})
        draft.ok, draft.has_output = None, False
        self.waiting.setdefault(text_of(call_id), deque()).append(draft)
        self.said.clear()
        if kind != "tool":
            self.last_step = draft
        return draft

    def code(self, code: Any, language: str = "python", call_id: Any = None) -> Draft:
        return self.call(language, "execution", {keys.CODE: text_of(code), keys.LANGUAGE: language}, call_id)

    def answered(self, call_id: Any) -> Draft | None:
        """The call that a result belongs to. Some providers use one id again and again, or none."""
        calls = self.waiting.get(text_of(call_id))
        return calls.popleft() if calls else None

    def result_of(self, call_id: Any, name: Any = None) -> Draft:
        """The same, but a result whose call is not in the record is still evidence."""
        draft = self.answered(call_id) or self.answered(name)
        name = text_of(name) or "tool"
        return draft or self.add(name, "tool", {keys.TOOL_NAME: name})

    def count_rest(self, stated: dict[str, Any], drafts: list[Draft] | None = None) -> None:
        """Takes in a total that the source states. What its calls do not explain goes to the last of them."""
        calls = [draft for draft in (self.drafts if drafts is None else drafts) if draft.kind == "model"]
        for key, total in stated.items():
            if total is None:
                continue
            calls = calls or [self.model_call(None, stated_usage())]
            counted = sum(call.attributes.setdefault(key, 0) for call in calls)
            if total - counted > 1e-9:
                calls[-1].attributes[key] += total - counted

    def fail(self, message: Any) -> None:
        self.root.ok = False
        self.root.set({keys.ERROR_MESSAGE: text_of(message), keys.RUN_STATUS: "failed"})

    def add_file(
        self, draft: Draft, name: str, content: bytes | None, media_type: Any = None, **details: str
    ) -> None:
        """Without content, it is a file that the source says was made, but does not hold."""
        sha256 = "" if content is None else hashlib.sha256(content).hexdigest()
        if content is not None:
            self.contents[sha256] = content
        file = {
            "name": name,
            "media_type": text_of(media_type) or media.media_type(name),
            "sha256": sha256,
            "size": len(content or b""),
            "role": "output",
            "stored": content is not None,
        }
        draft.attributes.setdefault(keys.ARTIFACTS, []).append(file | details)
        if draft.kind != "edit":  # a record shows what was displayed or cited, and code may write more
            draft.attributes[keys.UNRECORDED] = ["files"]

    def add_image(self, draft: Draft, data: Any, media_type: Any = None) -> None:
        """A picture that a step displayed, as base64 or a data URL. A link is noted, and never fetched."""
        if isinstance(data, str) and data.startswith("data:"):
            header, _, data = data.partition(",")
            media_type = header[5:].partition(";")[0]
        self.add_figure(draft, from_base64(data), text_of(media_type) or "image/png")

    def add_figure(self, draft: Draft, content: bytes | None, media_type: str) -> None:
        ending = media_type.rpartition("/")[2].partition("+")[0]
        name = f"figure-{len(self.drafts)}-{len(draft.attributes.get(keys.ARTIFACTS, ())) + 1}.{ending}"
        self.add_file(draft, name, content, media_type, kind="figure")

    def finish(self) -> Trace:
        trace_id = content_id(self.record)
        self._price()
        answer = "\n\n".join(self.said)
        status = "failed" if self.root.ok is False else "answered" if answer else None
        own_id = text_of(self.id) or None
        self.root.name = self.root.name or self.format
        self.root.set(
            {
                keys.SOURCE_FORMAT: self.format,
                keys.SOURCE_ID: own_id,
                keys.INPUT: self.questions[-1] if self.questions else None,
                keys.EARLIER_QUESTIONS: self.questions[:-1] or None,
                keys.EARLIER_ANSWERS: [vars(said) for said in self.earlier_answers] or None,
                keys.OUTPUT: answer or None,
                keys.RUN_STATUS: self.root.attributes.get(keys.RUN_STATUS, status),
            }
        )
        return Trace(self._spans(trace_id), contents=self.contents)

    def _price(self) -> None:
        """At list prices, unless the source states a cost or is a run of ours."""
        calls = [draft.attributes for draft in self.drafts if draft.kind == "model"]
        if not (keys.VERSION in self.root.attributes or any(keys.COST in call for call in calls)):
            for call in calls:
                used = Usage(**codec.read(call, USAGE))
                if (cost := list_price(used, call.get(keys.MODEL), call.get(keys.PROVIDER))) is not None:
                    call[keys.COST] = cost

    def _spans(self, trace_id: str) -> tuple[Span, ...]:
        drafts = (self.root, *self.drafts)
        ids = {id(draft): draft.span_id or f"{trace_id[:10]}{n:06x}" for n, draft in enumerate(drafts, 1)}
        spans = []
        clock = next((draft.start for draft in drafts if draft.start), 1) - 1
        for draft in drafts:
            clock = max(clock + 1, draft.start or 0)  # the store orders spans by their start
            timed = draft.start is not None and draft.end is not None and draft.end >= draft.start
            known = {"time": timed, "output": draft.has_output, "outcome": draft.ok is not None}
            lacking = {*draft.attributes.get(keys.UNRECORDED, ()), *(k for k in known if not known[k])}
            spans.append(
                Span(
                    trace_id=trace_id,
                    span_id=ids[id(draft)],
                    parent_id=None if draft is self.root else ids[id(draft.parent or self.root)],
                    name=draft.name,
                    kind=draft.kind,
                    start=clock,
                    end=max(clock, draft.end or 0),
                    status="error" if draft.ok is False else "ok",
                    attributes=draft.attributes | ({keys.UNRECORDED: sorted(lacking)} if lacking else {}),
                    events=draft.events,
                )
            )
        return tuple(spans)


def content_id(record: Any) -> str:
    """The same for the same data, however the file was laid out or encoded."""
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()[:32]
