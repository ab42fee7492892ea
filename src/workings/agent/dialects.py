"""The two ways in which a model asks for an action: native tool calls, and fenced blocks in its text.

A conversation is always stored as tool calls, so it can go on with a model of the other kind.
"""

import contextlib
import dataclasses
import json
import os
import re
from collections.abc import Sequence
from typing import Protocol

from pydantic_core import from_json

from workings.agent import prompts
from workings.agent.actions import ACTIONS, Action, Actions
from workings.agent.events import CodeWritten, Emit, PlanStated
from workings.models import Delta, Message, Reply, Request, ToolCall
from workings.models.text import make_tool_call

_OTHER_NAMES = {"py": "python", "python3": "python", "bash": "shell", "sh": "shell"}
# Only to save time: whatever follows the block is dropped in any case.
_MADE_UP_OUTPUT = ("```\nOutput:", "```\n\nOutput:", "```\n```output", "```\n\n```output", "```\n<output>")


class Dialect(Protocol):
    how_to_act: str
    """The part of the system prompt that explains the actions."""

    def request(self, messages: Sequence[Message]) -> Request: ...

    def read(self, reply: Reply) -> Message:
        """The reply as it is stored: the plan and the calls, or an answer with no calls."""

    def so_far(self, text: str, call: Delta | None) -> tuple[str, str] | None:
        """The plan and the code in a reply that is still being written, once its code has begun."""


class NativeCalls:
    how_to_act = prompts.USE_TOOLS

    def __init__(self, actions: Actions = ACTIONS) -> None:
        self._actions = actions

    def request(self, messages: Sequence[Message]) -> Request:
        return Request(messages, tools=[action.spec for action in self._actions.values()])

    def read(self, reply: Reply) -> Message:
        return reply.as_message()

    def so_far(self, text: str, call: Delta | None) -> tuple[str, str] | None:
        action = self._actions.get(call.tool_name or "") if call else None
        if call and action and _streams(action):
            with contextlib.suppress(ValueError, AttributeError):
                code = from_json(call.text, allow_partial="trailing-strings").get(action.body)
                return (text, code) if isinstance(code, str) else None
        return None


class FencedCode:
    def __init__(self, actions: Actions = ACTIONS) -> None:
        self._actions = actions
        self._names = {other: name for other, name in _OTHER_NAMES.items() if name in actions}
        self._names |= {name.lower(): name for name in actions}
        any_name = "|".join(self._names) or "(?!)"
        self._opening = re.compile(rf"(`{{3,}})[ \t]*({any_name})[ \t]*\r?\n", re.IGNORECASE)
        self.how_to_act = prompts.USE_FENCES if "python" in actions else prompts.ONLY_FENCES
        direct = [each.spec for name, each in actions.items() if name not in ACTIONS and not each.body]
        if direct:
            lines = (f"- {spec.name}: {spec.description} {json.dumps(spec.parameters)}" for spec in direct)
            self.how_to_act += prompts.DIRECT_FENCES.format(tools="\n".join(lines))
        elif len(actions) > len(ACTIONS):
            self.how_to_act += prompts.CODE_MODE_FENCES

    def request(self, messages: Sequence[Message]) -> Request:
        plain: list[Message] = []
        for message in map(self._as_text, messages):
            # Many chat templates refuse two messages in a row from one side.
            if plain and plain[-1].role == message.role:
                last = plain.pop()
                message = Message(last.role, f"{last.text}\n\n{message.text}", last.images + message.images)
            plain.append(message)
        return Request(plain, stop=_MADE_UP_OUTPUT)

    def read(self, reply: Reply) -> Message:
        if (block := self._first_block(reply.text)) is None:
            return Message("assistant", reply.text)
        plan, name, body = block
        call_id, argument = f"call_{os.urandom(6).hex()}", self._actions[name].body
        call = ToolCall(call_id, name, {argument: body}) if argument else make_tool_call(call_id, name, body)
        return Message("assistant", plan, tool_calls=(call,))

    def so_far(self, text: str, call: Delta | None) -> tuple[str, str] | None:
        block = self._first_block(text)
        if block is None or not _streams(self._actions[block[1]]):
            return None
        return block[0], block[2].rstrip("`\n")  # those may be the start of the closing fence

    def _first_block(self, text: str) -> tuple[str, str, str] | None:
        """The text before the first block that names an action, the action, and the block's content."""
        if (opening := self._opening.search(text)) is None:
            return None
        rest = text[opening.end() :]
        indent = text[: opening.start()].rpartition("\n")[2]
        if indent.isspace():  # a block inside a list
            rest = re.sub(rf"(?m)^{indent}", "", rest)
        body = re.split(rf"(?m)^{opening[1]}|{opening[1]}\s*\Z", rest, maxsplit=1)[0]
        return text[: opening.start()].strip(), self._names[opening[2].lower()], body.rstrip()

    def _as_text(self, message: Message) -> Message:
        if message.role == "tool":
            return Message("user", message.text, message.images)
        parts = [message.text] if message.text else []
        for call in message.tool_calls:
            action = self._actions.get(call.name)
            body = call.invalid_arguments or (
                action.written(call.arguments) if action else json.dumps(call.arguments)
            )
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
            parts.append(f"{fence}{call.name}\n{body}\n{fence}")
        return dataclasses.replace(message, text="\n".join(parts), tool_calls=(), provider_state=None)


def _streams(action: Action) -> bool:
    return bool(action.perform and action.body and action.is_step)


class LiveReply:
    """Turns the pieces of a reply into events. Prose is held back until it is known to be a plan."""

    def __init__(self, dialect: Dialect, emit: Emit) -> None:
        self._dialect = dialect
        self._emit = emit
        self._text = ""
        self._call: Delta | None = None
        self._code = ""
        self._plan_stated = False

    def add(self, delta: Delta) -> None:
        if delta.tool_name is None:
            self._text += delta.text
        elif self._call is None:
            self._call = delta
        elif delta.tool_call_id == self._call.tool_call_id:  # later calls are shown when their turn comes
            self._call = dataclasses.replace(delta, text=self._call.text + delta.text)
        if (found := self._dialect.so_far(self._text, self._call)) is None:
            return
        plan, code = found
        self.state_plan(plan)
        if len(code) > len(self._code) and code.startswith(self._code):
            self._emit(CodeWritten(code[len(self._code) :]))
            self._code = code

    def state_plan(self, plan: str) -> None:
        if plan.strip() and not self._plan_stated:
            self._emit(PlanStated(plan.strip()))
        self._plan_stated = True
