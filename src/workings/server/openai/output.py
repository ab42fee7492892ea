"""A response as it grows from the agent's events, and the stream that tells of it."""

import asyncio
import base64
import json
from collections.abc import AsyncIterator
from typing import Any

from workings.agent import events
from workings.agent.feedback import as_image
from workings.agent.records import Run
from workings.models import ToolCall
from workings.server.openai.wire import Data, item_id, public
from workings.text import cut

OUTPUTS = "code_interpreter_call.outputs"
_LOG_CHARACTERS = 100_000
_IMAGES_A_CALL, _IMAGE_BYTES = 8, 3_500_000
_QUIET_SECONDS = 15


def shown(response: Data, include: list[str] | None) -> Data:
    return public(response) | {"output": [_shown_item(item, include) for item in response["output"]]}


def _shown_item(item: Data, include: list[str] | None) -> Data:
    return item | {"outputs": None} if "outputs" in item and OUTPUTS not in (include or ()) else item


class Output:
    def __init__(self, response: Data, include: list[str] | None) -> None:
        self.response, self.include = response, include
        self.container_id = ""
        self.run: Run | None = None
        self.ended = False
        self._frames: list[str] = []
        self._more = asyncio.Event()
        self._call: Data | None = None
        self._logs: list[str] = []

    async def stream(self, start: int = 0) -> AsyncIterator[str]:
        while start < len(self._frames) or not self.ended:
            if frames := self._frames[start:]:
                start += len(frames)
                yield "".join(frames)
                continue
            try:
                await asyncio.wait_for(self._more.wait(), _QUIET_SECONDS)
            except TimeoutError:
                yield ": still working\n\n"

    def begin(self) -> None:
        for name in ("created", "in_progress"):
            self._send(name, response=shown(self.response, self.include))

    def end(self) -> None:
        status = self.response["status"]
        # The protocol has no event for a cancelled one.
        name = "incomplete" if status == "cancelled" else status
        self._send(name, response=shown(self.response, self.include))
        self.ended = True

    def on_event(self, event: events.Event) -> None:
        match event:
            case events.RunStarted():
                self.response["workings"]["trace_id"] = event.trace_id
            case events.CodeWritten():
                self._write_code(event.text)
            case events.StepStarted():
                if self._call and not event.code.startswith(self._call["code"]):
                    self.end_call("incomplete")
                call = self._write_code(event.code[len(self._call["code"]) if self._call else 0 :])
                call["status"] = "interpreting"
                self._about_item("code_interpreter_call_code.done", code=event.code)
                self._about_item("code_interpreter_call.interpreting")
            case events.OutputWritten():
                self._logs.append(event.text)
            case events.StepEnded() if self._call:
                self._call["outputs"] = self._outputs_of(event)
                self._about_item("code_interpreter_call.completed")
                self.end_call("completed")  # as at OpenAI, also when the code raised
            case events.ModelCalled():
                self.end_call("incomplete")  # its code was written, and never run
            case events.RunEnded():
                self.run = event.run

    def end_call(self, status: str) -> None:
        if self._call:
            self._call, self._logs = None, []
            self._close_item(status)

    def add_function_call(self, call: ToolCall) -> None:
        arguments = call.invalid_arguments or json.dumps(dict(call.arguments))
        item = self._open_item("fc_", "function_call", call_id=call.id, name=call.name, arguments="")
        item["arguments"] = arguments
        self._about_item("function_call_arguments.delta", delta=arguments)
        self._about_item("function_call_arguments.done", arguments=arguments, name=call.name)
        self._close_item("completed")

    def add_message(self, text: str, annotations: list[Data], status: str) -> None:
        item = self._open_item("msg_", "message", role="assistant", content=[])
        part = {"type": "output_text", "text": "", "annotations": [], "logprobs": []}
        self._about_item("content_part.added", content_index=0, part=part)
        self._about_item("output_text.delta", content_index=0, delta=text, logprobs=[])
        for index, each in enumerate(annotations):
            name = "output_text.annotation.added"
            self._about_item(name, content_index=0, annotation_index=index, annotation=each)
        item["content"] = [part | {"text": text, "annotations": annotations}]
        self._about_item("output_text.done", content_index=0, text=text, logprobs=[])
        self._about_item("content_part.done", content_index=0, part=item["content"][0])
        self._close_item(status)

    def add_refusal(self, text: str) -> None:
        """In place of JSON. An SDK would try to parse any `output_text`."""
        item = self._open_item("msg_", "message", role="assistant", content=[])
        self._about_item("content_part.added", content_index=0, part={"type": "refusal", "refusal": ""})
        self._about_item("refusal.delta", content_index=0, delta=text)
        item["content"] = [{"type": "refusal", "refusal": text}]
        self._about_item("refusal.done", content_index=0, refusal=text)
        self._about_item("content_part.done", content_index=0, part=item["content"][0])
        self._close_item("incomplete")

    def _write_code(self, text: str) -> Data:
        if self._call is None:
            self._call = self._open_item(
                "ci_", "code_interpreter_call", code="", container_id=self.container_id, outputs=None
            )
            self._about_item("code_interpreter_call.in_progress")
        if text:
            self._call["code"] += text
            self._about_item("code_interpreter_call_code.delta", delta=text)
        return self._call

    def _outputs_of(self, step: events.StepEnded) -> list[Data]:
        printed = "".join(self._logs)
        logs = f"{printed.removesuffix(chr(10))}\n{step.result}" if printed and step.result else printed
        logs = cut(logs or step.result, _LOG_CHARACTERS)
        outputs = [{"type": "logs", "logs": logs}] if logs else []
        displayed = [each for each in step.artifacts if each.kind != "file" and each.size <= _IMAGE_BYTES]
        for image in filter(None, (as_image(each.read()) for each in displayed[:_IMAGES_A_CALL])):
            url = f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"
            outputs.append({"type": "image", "url": url})
        return outputs

    def _open_item(self, prefix: str, kind: str, **fields: Any) -> Data:
        item = {"id": item_id(prefix, self.response["id"]), "type": kind, "status": "in_progress", **fields}
        self.response["output"].append(item)
        self._send("output_item.added", output_index=len(self.response["output"]) - 1, item=item)
        return item

    def _close_item(self, status: str) -> None:
        items = self.response["output"]
        items[-1]["status"] = status
        self._send("output_item.done", output_index=len(items) - 1, item=_shown_item(items[-1], self.include))

    def _about_item(self, event: str, /, **fields: Any) -> None:
        items = self.response["output"]
        self._send(event, item_id=items[-1]["id"], output_index=len(items) - 1, **fields)

    def _send(self, event: str, /, **fields: Any) -> None:
        data = {"type": f"response.{event}", "sequence_number": len(self._frames), **fields}
        self._frames.append(f"event: response.{event}\ndata: {json.dumps(data)}\n\n")
        self._more.set()
        self._more = asyncio.Event()
