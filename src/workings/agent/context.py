"""Fits a conversation into a model's context. The stored conversation itself is never shortened."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

from workings.agent import prompts
from workings.agent.conversation import Turn
from workings.errors import LimitError
from workings.models import Message
from workings.models.text import estimate_tokens
from workings.text import cut

_OLD_RESULT_CHARACTERS = 300

Opening = Callable[[str, str], str]
"""Writes a turn's first message from its briefing and its question."""


def fit(turns: Sequence[Turn], opening: Opening, tokens: int) -> list[Message]:
    """The fullest form of the conversation that is estimated to take at most so many tokens."""
    for messages in _ever_shorter(turns, opening):
        if (needed := estimate_tokens(messages)) <= tokens:
            return messages
    raise LimitError(
        f"The question and the latest step need about {needed:,} tokens, and the model has room for "
        f"{max(tokens, 0):,}. Shorten the question or the instructions, or use a model with a larger context."
    )


def _ever_shorter(turns: Sequence[Turn], opening: Opening) -> Iterator[list[Message]]:
    """Drops old turns, then shortens this turn's old results, drops its old steps, and cuts what is left."""
    briefing = ""
    for first, turn in enumerate(turns):
        # The files are still there when the turn that brought them is gone.
        briefing = "\n".join(filter(None, (briefing, turn.briefing)))
        messages = [Message("user", opening(briefing, turn.question)), *turn.messages]
        for later in turns[first + 1 :]:
            messages += [later.first_message(opening(later.briefing, later.question)), *later.messages]
        yield messages

    question, steps = turns[-1].question, turns[-1].messages
    starts = [index for index, message in enumerate(steps) if message.role == "assistant"] or [0]
    latest = steps[starts[-1] :]
    for start in starts:
        note = prompts.STEPS_LEFT_OUT if start else ""
        old = [_shortened(message, _OLD_RESULT_CHARACTERS) for message in steps[start : starts[-1]]]
        yield [Message("user", opening(briefing, question) + note), *old, *latest]

    limit = max([len(briefing), *(len(message.text) for message in latest)])
    while (limit := limit // 2) >= _OLD_RESULT_CHARACTERS:
        first_message = Message("user", opening(cut(briefing, limit), question) + note)
        yield [first_message, *(_shortened(message, limit) for message in latest)]


def _shortened(message: Message, limit: int) -> Message:
    if message.role != "tool":
        return message
    return dataclasses.replace(message, text=cut(message.text, limit), images=())
