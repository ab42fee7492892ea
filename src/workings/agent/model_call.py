"""One call to the model: the request that fits its context, the reply, and the span that records both."""

import dataclasses
import time
from typing import Any

from workings.agent import prompts
from workings.agent.actions import Actions
from workings.agent.budget import Meter
from workings.agent.context import fit
from workings.agent.conversation import Conversation
from workings.agent.dialects import Dialect, FencedCode, LiveReply, NativeCalls
from workings.agent.events import Emit, ModelCalled, SentBack
from workings.agent.guide import Guide
from workings.errors import ModelError
from workings.models import Delta, Message, Model, Reply, Request
from workings.models.images import with_sendable_images
from workings.models.protocol import ModelInfo, once_a_message
from workings.models.text import estimate_request_tokens
from workings.records import ModelCall
from workings.sandbox import AsyncSandbox
from workings.trace.recorder import LiveSpan

_ASSUMED_CONTEXT_TOKENS = 100_000
_LONGEST_REPLY_TOKENS = 128_000  # providers count a cap against the rate limit, so none is higher


class Caller:
    def __init__(
        self, model: Model, guide: Guide, meter: Meter, box: AsyncSandbox, actions: Actions, emit: Emit
    ) -> None:
        self._model = model
        self._guide = guide
        self._meter = meter
        self._box = box
        self._emit = emit
        self._dialect: Dialect = NativeCalls(actions) if model.info.native_tools else FencedCode(actions)

    async def next_reply(self, conversation: Conversation, parent: LiveSpan) -> tuple[Message, bool]:
        """The model's next message, and whether it was cut off."""
        for retries_left in range(self._meter.budget.retries, -1, -1):
            reply, message = await self._call(conversation, parent)
            if reply.finish_reason != "error":
                return message, reply.finish_reason == "length"
            if retries_left:
                self._emit(SentBack(reply.error))
        raise ModelError(reply.error or f"{self._model.info.name} broke off its reply.")

    async def _call(self, conversation: Conversation, parent: LiveSpan) -> tuple[Reply, Message]:
        self._meter.before_model_call()
        request, info = self._request(conversation), self._model.info
        live, started = LiveReply(self._dialect, self._emit), time.monotonic()
        first_chunk_seconds = None

        def on_delta(delta: Delta) -> None:
            nonlocal first_chunk_seconds
            first_chunk_seconds = first_chunk_seconds or time.monotonic() - started
            live.add(delta)

        self._emit(ModelCalled())
        with parent.begin(call_of(request, info)) as span:
            reply = await self._model.complete(request, on_delta)
            self._meter.after_model_call(reply)
            message = self._dialect.read(reply)
            plan = message.text.strip() if message.tool_calls else ""
            span.note(
                dataclasses.replace(ending_of(reply), plan=plan, first_chunk_seconds=first_chunk_seconds)
            )
        if reply.finish_reason == "refused":
            raise ModelError(f"{info.name} refused the request. {reply.text}".strip())
        live.state_plan(plan)
        return reply, message

    def _request(self, conversation: Conversation) -> Request:
        info = self._model.info
        text = self._guide.system(self._dialect.how_to_act, self._box)
        if conversation.instructions:
            text += prompts.INSTRUCTIONS.format(instructions=conversation.instructions)
        system = Message("system", text + self._guide.about_answer)
        context = info.context_tokens or _ASSUMED_CONTEXT_TOKENS
        fixed = estimate_request_tokens(self._dialect.request([system]))
        room = context - fixed - min(self._guide.reply_tokens, context // 4)
        messages = fit(conversation.turns, self._guide.opening, room)
        if not info.sees_images:  # the conversation may have begun with a model that does
            messages = [dataclasses.replace(each, images=()) if each.images else each for each in messages]
        request = self._guide.shape(self._dialect.request([system, *with_sendable_images(messages)]))
        allowed = self._meter.room_for_reply(estimate_request_tokens(request), info.output_token_price)
        if allowed is None:
            return request
        return dataclasses.replace(
            request, max_tokens=min(allowed, request.max_tokens or _LONGEST_REPLY_TOKENS)
        )


def call_of(request: Request, model: ModelInfo) -> ModelCall:
    system, *messages = request.messages
    return ModelCall(
        name=f"chat {model.name}",
        provider=model.provider,
        model=model.name,
        instructions=_parts(system),
        messages=list(map(_recorded, messages)),
        tools=[{"type": "function", **vars(tool)} for tool in request.tools] or None,
        temperature=request.temperature,
        max_tokens=request.max_tokens,
        seed=request.seed,
    )


def ending_of(reply: Reply) -> ModelCall:
    said = _recorded(reply.as_message()) | {"finish_reason": reply.finish_reason}
    return ModelCall(reply=[said], finish_reasons=[reply.finish_reason], usage=reply.spent)


@once_a_message
def _recorded(message: Message) -> dict[str, Any]:
    """In the form of OpenTelemetry's conventions."""
    return {"role": message.role, "parts": _parts(message)}


def _parts(message: Message) -> list[dict[str, Any]]:
    parts: list[dict[str, Any]] = []
    if message.role == "tool":
        parts.append({"type": "tool_call_response", "id": message.tool_call_id, "response": message.text})
    elif message.text:
        parts.append({"type": "text", "content": message.text})
    for call in message.tool_calls:
        arguments = call.invalid_arguments or dict(call.arguments)
        parts.append({"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments})
    # An image's bytes are already stored, as an artifact of the step that made it.
    return parts + [{"type": "image", "mime_type": image.media_type} for image in message.images]
