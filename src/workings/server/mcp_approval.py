"""Takes a call that needs a decision to the person, while its program waits.

A decision comes only from an elicitation's answer, which the client writes. The model writes only arguments.
"""

import asyncio
import contextlib
import json
import secrets
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, InvalidStateError
from dataclasses import dataclass, field
from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from workings.errors import InputError
from workings.sandbox import Cell
from workings.tools.records import ToolCall
from workings.trace.redaction import current_redactor

_PAUSES_KEPT = 64
_QUESTION_CHARACTERS = 50_000
_WORDING = {
    "waiting": ("A program asks to call {tool} with these arguments.", "Allow this call"),
    "unknown": (
        "A program called {tool} with these arguments, and no answer came. It may have taken effect. "
        "If you accept and do not send it again, the program goes on as if it had.",
        "Send it again",
    ),
}
_CANNOT_ASK = (
    "This client cannot ask the user (it lacks MCP elicitation), and you cannot decide for them. "
    "Tell them: they can use another client, or change the rules in the tools file."
)
_NOT_ANSWERED = (
    "A call needs the user's decision, and none was given. You cannot decide for them. Resuming asks them. "
    f"They are not asked about arguments of more than {_QUESTION_CHARACTERS:,} characters."
)


class _NoDecision(Exception):
    """Raised from `approve`, it stops the program."""


@dataclass(frozen=True)
class _Question:
    call: ToolCall
    decision: Future[bool] = field(default_factory=Future)

    def form(self) -> types.ElicitRequestFormParams:
        opening, choice = _WORDING[self.call.status]
        arguments = json.dumps(self.call.arguments, indent=2, ensure_ascii=False, default=repr)
        # Only known secrets are hidden: the person must see whom a message goes to, and what is in it.
        text = current_redactor(known_only=True).redact(
            f"{opening.format(tool=self.call.tool)}\n\n{arguments}"
        )
        allow = {"type": "boolean", "title": choice, "default": False}
        return types.ElicitRequestFormParams(
            message="".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text),
            requested_schema={"type": "object", "properties": {"allow": allow}, "required": ["allow"]},
        )

    def settle(self, answer: object) -> None:
        """The first answer holds. Declining to judge a write of unknown outcome does not count it as made."""
        with contextlib.suppress(InvalidStateError):
            match answer:
                case types.ElicitResult(action="accept", content=content):
                    self.decision.set_result((content or {}).get("allow") is True)
                case types.ElicitResult(action="decline") if self.call.status == "waiting":
                    self.decision.set_result(False)
                case _:
                    self.decision.set_exception(_NoDecision())


class Approvals:
    """Made on the server's loop. A question goes out with whichever request is running code."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._questions: list[_Question] = []
        self._has_questions = asyncio.Event()
        self._pauses: dict[str, tuple[asyncio.Task[Cell], _Question]] = {}

    async def approve(self, call: ToolCall) -> bool:
        """For the toolbox, on any loop."""
        self._loop.call_soon_threadsafe(self._post, question := _Question(call))
        return await asyncio.wrap_future(question.decision)

    async def attend(
        self,
        context: ServerRequestContext[Any],
        request: types.CallToolRequestParams,
        start: Callable[[], Coroutine[Any, Any, Cell]],
    ) -> Cell | types.InputRequiredResult:
        running = self._started(start) if request.request_state is None else self._continued(request)
        question = None
        try:
            while question := await self._next_question(running):
                form, answer = question.form(), None
                if _can_ask(context) and len(form.message) <= _QUESTION_CHARACTERS:
                    if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                        return self._pause(running, question, form)
                    with contextlib.suppress(MCPError, ValueError):
                        answer = await context.session.elicit_form(
                            form.message, form.requested_schema, context.request_id
                        )
                question.settle(answer)
        except BaseException:
            running.cancel()
            if question:
                question.settle(None)
            raise
        return running.result()

    def _post(self, question: _Question) -> None:
        self._questions.append(question)
        self._has_questions.set()

    async def _next_question(self, running: asyncio.Task[Cell]) -> _Question | None:
        while not running.done():
            while self._questions:
                if not (question := self._questions.pop(0)).decision.done():
                    return question
            self._has_questions.clear()
            posted = asyncio.create_task(self._has_questions.wait())
            try:
                await asyncio.wait([running, posted], return_when=asyncio.FIRST_COMPLETED)
            finally:
                posted.cancel()
        return None

    def _started(self, start: Callable[[], Coroutine[Any, Any, Cell]]) -> asyncio.Task[Cell]:
        # A client that has moved on may never answer, and the program that waits would hold up this one.
        for _, question in self._pauses.values():
            question.settle(None)
        return asyncio.create_task(start())

    def _pause(
        self, running: asyncio.Task[Cell], question: _Question, form: types.ElicitRequestFormParams
    ) -> types.InputRequiredResult:
        """Since 2026-07-28 a server sends no requests: the client repeats its own, with the answer."""
        if len(self._pauses) >= _PAUSES_KEPT:
            self._pauses.pop(next(iter(self._pauses)))[0].cancel()
        self._pauses[state := secrets.token_urlsafe()] = (running, question)
        return types.InputRequiredResult(
            input_requests={"decision": types.ElicitRequest(params=form)}, request_state=state
        )

    def _continued(self, request: types.CallToolRequestParams) -> asyncio.Task[Cell]:
        if request.request_state not in self._pauses:
            raise InputError("This answers no open question, so nothing ran.")
        running, question = self._pauses.pop(request.request_state)
        question.settle((request.input_responses or {}).get("decision"))
        return running


def why_stopped(cell: Cell, context: ServerRequestContext[Any]) -> str:
    """For the model. Empty unless a call is left undecided."""
    if cell.ok or not any(call.status in _WORDING for call in cell.calls):
        return ""
    return _NOT_ANSWERED if _can_ask(context) else _CANNOT_ASK


def _can_ask(context: ServerRequestContext[Any]) -> bool:
    capabilities = context.session.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    return modes is not None and (modes.form is not None or modes.url is None)  # no mode named means forms
