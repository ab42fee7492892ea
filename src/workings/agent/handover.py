"""What a caller that keeps the conversation and its sandbox itself, as the server does, hands to an agent."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from workings.agent import prompts
from workings.agent.actions import ACTIONS, Actions
from workings.agent.answer_format import AnswerFormat
from workings.agent.conversation import Conversation
from workings.agent.guide import Guide
from workings.models import Request
from workings.records import CallDecision
from workings.sandbox import AsyncSandbox


@dataclass(kw_only=True)
class Handover:
    conversation: Conversation
    actions: Actions | None = None
    """None leaves them to the agent."""
    decision: CallDecision | None = None
    """About the calls that the conversation waits at. No message is then read as one."""
    given: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Files that were put in the sandbox for this run, each with its own read options."""
    must_call: tuple[str, ...] = ()
    """An answer is sent back until one of these has been called."""
    answer_format: AnswerFormat | None = None
    """An answer is sent back until it has this form."""
    goes_on: bool = False
    """The conversation ends with the results that it paused for, so there is no new message."""
    output_tokens: int | None = None
    variables_lost: bool = False
    loaded: set[str] = field(default_factory=set)
    """The tables that are in variables of the sandbox. The run keeps it up to date."""

    @property
    def runs_code(self) -> bool:
        return self.actions is None or "python" in self.actions

    def guide(self) -> Guide | None:
        """None if the model's usual one will do. A small model's lets it call nothing but Python."""
        if not self.runs_code:
            return _WithoutCode(bool(self.actions))
        return None if self.actions in (None, ACTIONS) and not self.goes_on else Guide()


class _WithoutCode(Guide):
    def __init__(self, has_actions: bool) -> None:
        self._has_actions = has_actions

    def system(self, how_to_act: str, box: AsyncSandbox) -> str:
        return f"{prompts.NO_CODE}\n\n{how_to_act}" if self._has_actions else prompts.NO_CODE

    def shape(self, request: Request) -> Request:
        if self.answer_format and not self._has_actions:  # the reply can be nothing but the answer
            return replace(request, grammar=self.answer_format.grammar)
        return request
