"""Reads a trace that another tool's instrumentation recorded."""

import contextlib
import re
from collections import Counter
from typing import Any

from workings.errors import InputError
from workings.records.activity import Kind
from workings.trace import keys
from workings.trace.formats import chat, vocabularies
from workings.trace.formats.builder import Builder, Draft
from workings.trace.formats.calls import finish_call, start_call
from workings.trace.formats.fields import get, parsed, text_of
from workings.trace.formats.otlp_wire import WireSpan
from workings.trace.formats.provenance import provenance_of

_NO_TEXT = re.compile(
    r"""\s*(?:(?:null|None|undefined|__REDACTED__)\s*$|\[*\{['"]|<[\w.]+ object|[A-Z]\w+\(\w+=)"""
)
"""Nothing, or an object as Python prints it or as JSON that was cut short."""


def placed(draft: Draft, span: WireSpan) -> Draft:
    draft.start, draft.end, draft.span_id = span.start, span.end, span.span_id
    return draft


class ForeignTrace:
    """Keeps the spans of agents, models and tools. Each goes under the nearest one above it that is kept."""

    def __init__(self, run: Builder, tree: list[WireSpan], tops: list[WireSpan]) -> None:
        self._run, self._tree, self._tops = run, tree, tops
        self._kinds: dict[WireSpan, Kind] = {}
        self._above: dict[str | None, WireSpan | None] = {}
        self._parents: dict[WireSpan, WireSpan | None] = {}
        self._asked_for: dict[str, Any] = {}
        for span in tree:
            for event in span.events:  # newer instrumentations put the messages in an event
                if event.name.startswith("gen_ai."):
                    span.attributes = dict(event.attributes) | span.attributes
            kind, above = vocabularies.kind_of(span.attributes), self._above.get(span.parent_id)
            self._above[span.span_id] = span if kind else above
            if kind:
                self._kinds[span], self._parents[span] = kind, above

    def read(self) -> None:
        run, top = self._run, self._tops[0]
        kept = sorted(self._without_repeats(), key=lambda span: (span.start or 0, span.span_id))
        models = [span for span in kept if self._kinds[span] == "model"]
        for span in models:
            self._asked_for |= vocabularies.calls_asked_for(span.attributes)
        drafts = {span: placed(self._draft(span), span) for span in kept}
        for span, draft in drafts.items():
            parent = self._parents[span]
            while parent and (parent not in drafts or self._kinds[parent] == "model"):
                parent = self._parents[parent]
            draft.parent = drafts[parent] if parent and self._kinds[parent] == "agent" else None
        if models:
            self._read_messages(max(models, key=lambda span: span.end or 0))
        if not any(vocabularies.has_usage(span.attributes) for span in models):
            counting = (span for span in self._tree if vocabularies.has_usage(span.attributes))
            if (outermost := next(counting, None)) and self._kinds.get(outermost) == "agent":
                run.count_rest(vocabularies.usage_of(outermost.attributes))
        self._read_request(models)
        run.root.name = top.name
        run.root.set(provenance_of(self._tree))
        if top.failed:
            run.fail("the root span failed")
            run.root.set(_error_of(top))

    def _without_repeats(self) -> list[WireSpan]:
        """A framework and the SDK under it each record the same call. The innermost span is kept."""
        wrappers: dict[WireSpan, list[WireSpan]] = {}
        for span, above in self._parents.items():
            if above and self._kinds[span] == self._kinds[above] != "agent":
                names = (vocabularies.tool_name(s.attributes) for s in (span, above))
                if self._kinds[span] == "model" or next(names) == next(names):
                    wrappers.setdefault(above, []).append(span)
        for outer, inner in wrappers.items():
            if len(inner) == 1 or not any(vocabularies.has_usage(span.attributes) for span in inner):
                inner[-1].attributes = outer.attributes | inner[-1].attributes
        kept: dict[Any, WireSpan] = {}
        for span in self._kinds:
            if span not in wrappers:
                reply = text_of(span.attributes.get(keys.RESPONSE_ID)) if self._kinds[span] == "model" else ""
                kept.setdefault((reply, str(vocabularies.usage_of(span.attributes))) if reply else span, span)
        return list(kept.values())

    def _draft(self, span: WireSpan) -> Draft:
        run, attributes, kind = self._run, span.attributes, self._kinds[span]
        if kind == "tool":
            name = vocabularies.tool_name(attributes) or span.name.removeprefix("execute_tool ")
            arguments, call_id = vocabularies.tool_call(attributes)
            if not isinstance(arguments, dict):  # LangChain gives a lone argument without its name
                arguments = self._asked_for.get(text_of(call_id)) or arguments
            draft = start_call(run, name, arguments, call_id)
            if not draft.has_output:
                result, failed = vocabularies.tool_result(attributes)
                finish_call(run, draft, result, span.failed or failed or None)
        elif kind == "model":
            usage = vocabularies.usage_of(attributes)
            draft = run.model_call(
                vocabularies.model_of(attributes), usage, vocabularies.provider_of(attributes)
            )
        else:
            draft = run.add(span.name, "agent", {keys.AGENT_NAME: attributes.get(keys.AGENT_NAME)})
        if span.failed:
            draft.ok = False
            draft.set(_error_of(span))
        return draft

    def _read_messages(self, last_call: WireSpan) -> None:
        """The last call saw the whole conversation, with the calls and results that have no span."""
        run, told = self._run, Builder("otlp", None)
        chat.read_messages(told, vocabularies.messages_of(last_call.attributes))
        results = {
            text_of(get(draft.attributes, keys.TOOL_RESULT, keys.STDOUT)).strip() for draft in run.drafts
        }
        # A chain hands a tool's result to the model as if a user had written it.
        run.questions = [each for each in told.questions if each.strip() not in results]
        run.said = told.said or run.said
        run.contents |= told.contents
        spanned: dict[str, list[Draft]] = {}
        for draft in run.drafts:
            if keys.TOOL_NAME in draft.attributes:
                known = get(draft.attributes, keys.TOOL_CALL_ID, keys.TOOL_NAME)
                spanned.setdefault(text_of(known), []).append(draft)
        unspanned: list[Draft] = []
        for call in told.drafts[: told.first_of_the_turn]:
            call.is_of_an_earlier_turn = True
        for call in reversed(told.drafts):
            names = (text_of(call.attributes.get(key)) for key in (keys.TOOL_CALL_ID, keys.TOOL_NAME))
            same = next((spanned[name].pop() for name in names if spanned.get(name)), None)
            if same is None:
                unspanned.append(call)
            elif not same.has_output and call.has_output:
                same.attributes |= call.attributes
                same.name, same.kind, same.has_output = call.name, call.kind, True
                same.ok = same.ok is not False and call.ok
        run.drafts[:0] = reversed(unspanned)

    def _read_request(self, models: list[WireSpan]) -> None:
        """The outermost span that states the question or the answer in plain text is believed first.

        Only one that holds all of the model's calls speaks for the run. A middleware or a subagent does not.
        """
        run, by_id = self._run, {span.span_id: span for span in self._tree}
        below: Counter[str | None] = Counter(span.span_id for span in models)
        for span in reversed(self._tree):
            below[span.parent_id] += below[span.span_id]
        outer = [
            span
            for span in self._tree
            if self._kinds.get(span) != "tool"
            and (span.parent_id not in by_id or self._kinds.get(span) == "agent")
            and below[span.span_id] == len(models)
        ]
        for span in reversed(outer[:3]):
            told = Builder("otlp", None)
            chat.read_messages(told, vocabularies.messages_of(span.attributes))
            asked = _stated(vocabularies.input_of(span.attributes), "input", "question", "query", "task")
            answer = _stated(vocabularies.output_of(span.attributes), "output", "answer", "result")
            run.questions = run.questions or told.questions
            if asked and asked not in run.questions[-1:]:
                run.questions = [*run.questions, asked]
            run.said = [answer] if answer else told.said or run.said


def _error_of(span: WireSpan) -> dict[str, Any]:
    raised = next((event.attributes for event in reversed(span.events) if event.name == "exception"), {})
    kind = text_of(get(dict(raised), "exception.type") or span.attributes.get(keys.ERROR_TYPE))
    message = text_of(get(dict(raised), "exception.message")) or span.message
    return {keys.ERROR_TYPE: kind.rpartition(".")[2] or None, keys.ERROR_MESSAGE: message or None}


def _stated(value: Any, *names: str) -> str:
    """Text, or the text in the usual field of an object. A dump of a framework's state is neither."""
    data = parsed(value)
    if messages := chat.history_of({"messages": data} if isinstance(data, list) else data):
        told = Builder("otlp", None)
        with contextlib.suppress(InputError):
            chat.read_messages(told, messages)
        return "\n\n".join(told.questions[-1:] if "input" in names else told.said)
    found = get(data, *names) if isinstance(data, dict) else data
    is_text = isinstance(found, str | int | float) and not _NO_TEXT.match(text_of(found))
    return text_of(found) if is_text else ""
