"""Finds the container of a conversation that is not stored, by what was said in it.

With `store: false`, Vercel's AI SDK sends back only the text of earlier turns, with no ids. So a container is noted
under a hash of all that it was given. Only a request that starts with all of that goes on in it, and one at a time:
two conversations that begin alike never see what the other adds.
"""

import contextlib
import functools
import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from workings.server.openai.bodies import AutoContainer, Item, NewResponse
from workings.server.openai.shelves import Shelves
from workings.server.openai.wire import Data
from workings.server.state import State
from workings.store import Store
from workings.store.responses import ANSWERED, ASKED

_STARTS_TRIED = 12
"""More than the last, as a turn may have failed or had no code tool."""
_NOTES_TRIED = 64


class _Start(NamedTuple):
    """The conversation up to one of its items."""

    answers: int
    ends_in_answer: bool
    length: int
    digest: str

    @property
    def kind(self) -> str:
        return ANSWERED if self.ends_in_answer else ASKED


class Transcript:
    def __init__(self, state: State, store: Store, body: NewResponse) -> None:
        self._state, self._body = state, body
        self._shelf = state.part(Shelves).for_new(store)
        is_stored = body.store is not False and store.settings.store_content
        has_references = any(item.type == "item_reference" for item in body.items)
        self._is_all_there_is = not (is_stored or has_references or body.previous_response_id)
        container = body.code_tool and body.code_tool.container
        self._file_ids = (container.file_ids or []) if isinstance(container, AutoContainer) else []
        self._found: Data | None = None

    def last_container(self) -> str | None:
        """For routing. It may be busy with this very request, if that is sent again."""
        return next((note["container_id"] for note in self._notes()), None)

    def free_container(self) -> str | None:
        """One of this process's. Enter `served_by` before any await, or another request may take it too."""
        home_of, here = self._state.home_of_response, self._state.siblings.number
        free = (note for note in self._notes() if not note["busy"] and home_of(note["container_id"]) == here)
        self._found = next(free, None)
        return self._found["container_id"] if self._found else None

    @contextlib.contextmanager
    def served_by(self, container_id: str, response: Data, *, is_new: bool = False) -> Iterator[None]:
        """Keeps the container's notes true while this response uses it."""
        found = None if is_new else self._found
        if not (found or (is_new and self._is_all_there_is)):
            # It was named, so it may hold more than any transcript says.
            if not is_new and any(self._shelf.resources.has(k, container_id) for k in (ASKED, ANSWERED)):
                self._replace(container_id, [])
            yield
            return

        def note(start: _Start, trace_id: str, *, busy: bool = False) -> Data:
            about = {"container_id": container_id, "file_ids": self._file_ids, "trace_id": trace_id}
            return about | {"kind": start.kind, "digest": start.digest, "busy": busy}

        asked = self._starts[-1]
        if found:
            self._replace(container_id, [note(asked, found["trace_id"], busy=True)])
        try:
            yield
        finally:
            if trace_id := response["workings"]["trace_id"]:
                said = [item for item in response["output"] if item["type"] != "code_interpreter_call"]
                answered = _extended(asked, map(Item.model_validate, said))[-1]
                # By `asked`, a follow-up that failed or is to be answered anew finds its container again.
                starts = [asked] * bool(found) + [answered] * answered.ends_in_answer
                self._replace(container_id, [note(start, trace_id) for start in starts])
            elif found:  # it was refused, and nothing ran
                self._replace(container_id, [found])

    @functools.cached_property
    def _starts(self) -> list[_Start]:
        return _extended(_Start(0, False, 0, _digest(self._body.instructions)), self._body.items)

    def _notes(self) -> Iterator[Data]:
        if not self._is_all_there_is:
            return
        # The latest turn first. Within it, a container that waits for a follow-up before one that has had it.
        for start in sorted((each for each in self._starts if each.answers), reverse=True)[:_STARTS_TRIED]:
            for note in self._shelf.resources.list(start.kind, parent=start.digest, limit=_NOTES_TRIED):
                if set(note["file_ids"]) <= set(self._file_ids):
                    yield note

    def _replace(self, container_id: str, notes: Iterable[Data]) -> None:
        resources = self._shelf.resources
        with self._shelf.traces.transaction():
            for kind in (ASKED, ANSWERED):
                resources.discard(kind, [container_id])
            for note in notes:
                resources.put(
                    note["kind"], container_id, note, parent=note["digest"], trace_id=note["trace_id"]
                )


def _extended(start: _Start, items: Iterable[Item]) -> list[_Start]:
    """Only what every client sends back unchanged counts: not code, nor how arguments are written."""
    starts = [start]
    for item in items:
        files = [
            (part.file_id, part.filename, part.file_data) for part in item.parts if part.type == "input_file"
        ]
        if (said := (item.text.strip(), item.call_id, files)) == ("", "", []):
            continue
        last, speaker = starts[-1], item.role if item.type == "message" else item.type
        is_answer = speaker in ("assistant", "function_call")
        digest = _digest(last.digest, speaker, *said)
        starts.append(_Start(last.answers + is_answer, is_answer, last.length + 1, digest))
    return starts


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()
