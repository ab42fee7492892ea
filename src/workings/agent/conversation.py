"""The state that outlasts a run, so that it can go on in another process."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from workings.agent import prompts
from workings.errors import InputError
from workings.models import Image, Message, ToolCall, dump_message, load_message
from workings.store import Store
from workings.trace.cleaning import redactor_for

_FORMAT = 1


@dataclass
class Turn:
    """One question from the user and all that followed it."""

    question: str
    briefing: str = ""
    """What the model was told about the files that came with it."""
    messages: list[Message] = field(default_factory=list)
    traces: list[str] = field(default_factory=list)
    """Those of its runs: a pause and its reply are two. It is deleted with any of them."""
    new_files: list[str] = field(default_factory=list)
    """The names that came into the working folder with it."""
    _first: Message | None = field(default=None, init=False, repr=False, compare=False)

    def first_message(self, text: str) -> Message:
        """The same one while its text is, so that what has been worked out about it is kept."""
        if self._first is None or self._first.text != text:
            self._first = Message("user", text)
        return self._first

    def to_json(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "_first"}
        return own | {"messages": list(map(dump_message, self.messages))}


@dataclass
class Conversation:
    id: str = field(default_factory=lambda: os.urandom(16).hex())
    instructions: str = ""
    turns: list[Turn] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    """The working folder: each name with the hash of its stored content."""
    tables: list[str] = field(default_factory=list)
    """The user's files that hold a table."""
    large_tables: list[str] = field(default_factory=list)
    """Those of them that are to be queried, not loaded."""
    databases: list[str] = field(default_factory=list)
    """The names of those that the model was told about. Their URLs are never stored."""
    read_options: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each file, the loader's guesses that the user overruled."""
    waiting_for: str | None = None
    """The call that the run paused on."""
    undecided: list[str] = field(default_factory=list)
    """The ids of the tool calls that the user was asked about, if that is why it paused."""
    undecided_were_sent: bool = False
    decisions: dict[str, bool] = field(default_factory=dict)
    """What they have said so far about the calls of the step that paused."""
    variables: str | None = None
    """The hash of the sandbox's variables from before that step, if they were saved."""
    last_variables: str | None = None
    """The hash of those at the end of the last turn. Deleting any turn drops them."""
    stored_at: int | None = None
    """Of the stored state that this is, or has gone on from."""

    @property
    def loadable_tables(self) -> list[str]:
        return [name for name in self.tables if name not in self.large_tables]

    def begin(self, text: str, briefing: str) -> None:
        """Takes the user's next message: the reply that a paused run waits for, or else a new question."""
        if self.waiting_for:
            reply = "\n\n".join(filter(None, (briefing, prompts.USER_REPLIED.format(reply=text))))
            self.add(Message("tool", reply, tool_call_id=self.waiting_for))
            self.waiting_for = None
            self.skip_open_calls(prompts.NOT_RUN)
        else:
            self.close(prompts.INTERRUPTED)  # does nothing unless the last run was killed
            self.turns.append(Turn(text, briefing))

    def brief(self, briefing: str) -> None:
        """Adds to what the model is told about the files, in the middle of a turn."""
        turn = self.turns[-1]
        turn.briefing = "\n".join(filter(None, (turn.briefing, briefing)))

    def take_up_paused_call(self) -> ToolCall:
        """Ends a pause for a decision. The call still needs its result."""
        call = self.awaited_call()
        assert call is not None
        self.waiting_for, self.undecided, self.variables = None, [], None
        return call

    def awaited_call(self) -> ToolCall | None:
        calls = [call for turn in self.turns[-1:] for message in turn.messages for call in message.tool_calls]
        return next((call for call in reversed(calls) if call.id == self.waiting_for), None)

    def add(self, message: Message) -> None:
        self.turns[-1].messages.append(message)

    def add_result(self, call: ToolCall, text: str, *, ok: bool, images: tuple[Image, ...] = ()) -> None:
        self.add(Message("tool", text, images, tool_call_id=call.id, is_error=not ok))

    def skip_open_calls(self, why: str) -> None:
        """Providers refuse a conversation in which a call has no result."""
        for call in self.open_calls():
            self.add_result(call, why, ok=False)

    def open_calls(self) -> list[ToolCall]:
        calls: dict[str | None, ToolCall] = {}
        for message in self.turns[-1].messages if self.turns else ():
            calls.pop(message.tool_call_id, None)
            calls |= {call.id: call for call in message.tool_calls}
        return list(calls.values())

    def close(self, last_words: str) -> None:
        """Ends a turn that has no answer, so that another can follow it."""
        if self.turns and not self.waiting_for:
            self.skip_open_calls(prompts.INTERRUPTED)
            if not self.turns[-1].messages or self.turns[-1].messages[-1].role != "assistant":
                self.add(Message("assistant", last_words))

    def to_json(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "stored_at"}
        return state | {"format": _FORMAT, "turns": [turn.to_json() for turn in self.turns]}

    def save(self, store: Store) -> None:
        title = redactor_for(store).redact(self.turns[0].question) if self.turns else ""
        blobs = {*self.files.values(), *filter(None, [self.variables, self.last_variables])}
        self.stored_at = store.conversations.save(self.id, self.to_json(), title=title, blobs=blobs)

    @classmethod
    def load(cls, store: Store, reference: str) -> Self:
        saved = store.conversations.load(reference)
        return replace(cls.from_json(saved.state), stored_at=saved.updated)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        state = dict(saved)
        if state.pop("format", None) != _FORMAT:
            raise InputError(f"The conversation {saved.get('id')} was stored by another version of workings.")
        state["turns"] = [
            Turn(**turn | {"messages": list(map(load_message, turn["messages"]))}) for turn in state["turns"]
        ]
        return cls(**state)
