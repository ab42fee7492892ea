"""A conversation's whole turns, kept in memory for the agent's own audit when the store keeps no content."""

import dataclasses
from collections.abc import Callable
from typing import IO, Any, cast

from workings.store import Store
from workings.trace.records import Span, Trace
from workings.trace.transcript import FileRecord, Step, Transcript, transcript_of


class Memory:
    def __init__(self) -> None:
        self._turns: dict[str, dict[str, Span]] = {}
        self._files: dict[str, Callable[[], IO[bytes]]] = {}

    def add_span(self, span: Span) -> None:
        if span.kind != "model":  # each repeats the conversation so far, and none is evidence
            self._turns.setdefault(span.trace_id, {})[span.span_id] = span

    def add_file(self, sha256: str, open_content: Callable[[], IO[bytes]]) -> None:
        self._files[sha256] = open_content

    def transcript(self, store: Store, answer: str) -> Transcript:
        """The latest turn, as `transcript_of` would read it from a store that kept everything."""
        turns = [
            # The conversation may have begun while content was stored. Those turns come with our first.
            transcript_of(Trace(tuple(spans.values())), None if place else store, answer=answer)
            for place, spans in enumerate(self._turns.values())
        ]
        *earlier, latest = turns
        before = [step for turn in earlier for step in (*turn.earlier_steps, *turn.steps)]
        inputs = {file.name: file for turn in turns for file in turn.inputs}
        return dataclasses.replace(
            latest,
            steps=tuple(map(self._step, latest.steps)),
            earlier_steps=tuple(map(self._step, (*before, *latest.earlier_steps))),
            earlier_questions=(*turns[0].earlier_questions, *(turn.question for turn in earlier)),
            inputs=tuple(map(self._file, inputs.values())),
        )

    def _step(self, step: Step) -> Step:
        return dataclasses.replace(step, artifacts=step.artifacts and tuple(map(self._file, step.artifacts)))

    def _file(self, file: FileRecord) -> FileRecord:
        return dataclasses.replace(file, open=cast(Any, self._files.get(file.sha256, file.open)))
