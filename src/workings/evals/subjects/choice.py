"""From the user's arguments to the agent under test."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from workings.errors import ConfigError
from workings.evals.pacing import Pace
from workings.evals.reference import ToolMode
from workings.evals.subject import Subject
from workings.evals.subjects.callable import CallableAgent
from workings.evals.subjects.no_code import NoCode
from workings.evals.subjects.ours import OurAgent, model_source
from workings.models import Model
from workings.settings import Settings
from workings.store import Store


@dataclass(frozen=True)
class Candidate:
    model: str | Model | None
    agent: Callable[..., Any] | str | None
    instructions: str | None
    no_code: bool
    audit_feedback: bool
    tool_mode: ToolMode | None

    def names_a_local_model(self, settings: Settings) -> bool:
        model = settings.model if self.model is None else self.model
        return self.agent is None and isinstance(model, str) and model.strip().partition(":")[0] == "local"

    def subject(self, store: Store, pace: Pace) -> Subject:
        model, agent, instructions = self.model, self.agent, self.instructions
        if agent is None:
            if self.no_code and model == "reference":
                raise ConfigError("A reference solution is code, so it cannot be played without a sandbox.")
            source = model_source(model, store.settings)
            told = store.settings.instructions if instructions is None else instructions
            return (
                NoCode(source, told, store, pace)
                if self.no_code
                else OurAgent(source, told, self.audit_feedback, store, pace, self.tool_mode)
            )
        if self.no_code or not self.audit_feedback:
            raise ConfigError("Taking away code or the audit's feedback is for our own agent, not for yours.")
        if (
            isinstance(agent, str)
            and agent.startswith(("http://", "https://"))
            and isinstance(model, str | None)
        ):
            from workings.evals.subjects.responses import ResponsesAgent

            return ResponsesAgent(agent, model, instructions, store, pace.wait)
        if not callable(agent) or model is not None or instructions is not None:
            raise ConfigError(
                "An agent is a URL, with the name of a model if it needs one, or a function of the question and a "
                "sandbox, which takes no model or instructions."
            )
        try:
            inspect.signature(agent).bind("question", "sandbox")
        except TypeError as error:
            raise ConfigError(f"An agent is called with the question and a sandbox: {error}.") from None
        return CallableAgent(agent, store, pace)
