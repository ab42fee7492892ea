"""One response, from its request to its stored end. It does not depend on its client staying."""

import asyncio
import contextlib
import dataclasses
import logging
from pathlib import PurePosixPath
from typing import Any

from workings.agent import Agent, events
from workings.agent.actions import ACTIONS
from workings.agent.conversation import Conversation
from workings.agent.handover import Handover
from workings.errors import NotFoundError
from workings.sandbox import AsyncSandbox
from workings.server import logs
from workings.server.failures import Failure, failure_of
from workings.server.openai import inputs
from workings.server.openai.attachments import attached, to_upload
from workings.server.openai.bodies import CodeTool, NewContainer, NewResponse
from workings.server.openai.citations import cited, cited_in_json
from workings.server.openai.containers import Container, Containers
from workings.server.openai.output import Output
from workings.server.openai.recognizing import Transcript
from workings.server.openai.references import Sourced, earlier_container, resolved
from workings.server.openai.shapes import ending, failed, new_response
from workings.server.openai.shelves import Shelves
from workings.server.openai.text_format import answer_format_for
from workings.server.openai.wire import Data, new_id
from workings.server.state import State
from workings.sessions import Job, Session
from workings.store import Store
from workings.store.responses import CONTAINER, KEY, RESPONSE

log = logging.getLogger(__name__)


class ResponseJob(Job):
    def __init__(self, state: State, store: Store, body: NewResponse, previous: Data | None) -> None:
        self._state, self._store, self._body = state, store, body
        self._containers, self._shelves = state.part(Containers), state.part(Shelves)
        self._container: Container | None = None
        self._attached: list[str] = []
        self._repeats: set[str] = set()
        """The traces of the earlier turns that the model is sent."""
        self._before: Data = previous["_context"] if previous else {}
        response_id = state.siblings.own(lambda: new_id("resp_"))
        self.response = new_response(
            body, response_id, stored=body.store is not False and store.settings.store_content
        )
        self.output = Output(self.response, body.include)
        self.accepted: asyncio.Future[Failure | None] = asyncio.get_running_loop().create_future()
        """With a failure, nothing ran and there is no response."""
        self.names: list[tuple[str, str]] = []
        """What a request that is sent again may know it by."""

    @property
    def trace_id(self) -> str | None:
        trace_id: str | None = self.response["workings"]["trace_id"]
        return trace_id

    async def run(self) -> None:
        try:
            async with contextlib.AsyncExitStack() as stack:
                await self._answer(stack)
        except asyncio.CancelledError:
            self.response["status"] = "cancelled"
        except Exception as error:
            failure = failure_of(error)
            if not self.accepted.done():
                self.accepted.set_result(failure)
                return
            self.response |= failed(str(failure))
        if not self.accepted.done():
            self.accepted.set_result(Failure(503, "The server is shutting down."))
            return
        self.is_ending = True
        if self.response["status"] == "cancelled" and self._state.jobs.draining:
            self.response |= failed("The server stopped before this response was finished.")
        if error_told := self.response["error"]:
            log.warning(
                "A response failed: %s",
                error_told["message"].partition("\n")[0],
                extra={"owner": self._store.owner},
            )
        self.output.end_call("incomplete")
        try:
            await asyncio.to_thread(self._save_the_end)
        except Exception as error:
            log.exception("The response %s could not be stored", self.response["id"])
            self.response |= failed(str(failure_of(error)))
        finally:
            self.output.end()

    async def _answer(self, stack: contextlib.AsyncExitStack) -> None:
        body, store, before = self._body, self._store, self._before
        conversation = Conversation.from_json(before["conversation"]) if before else Conversation()
        conversation.instructions = before.get("standing", "")
        earlier = [len(turn.messages) for turn in conversation.turns]
        items = await asyncio.to_thread(resolved, store, body.items)
        handover, question = inputs.handover_for(body, items, conversation)
        handover.answer_format = await answer_format_for(body)
        self._repeats = {trace_id for turn in conversation.turns for trace_id in turn.traces}
        standing = conversation.instructions  # unlike `instructions`, a system message outlasts its request
        files = await asyncio.to_thread(attached, self._shelves, store, body, stack)
        model = await self._state.model(body.model, store)
        self.response["model"] = model.info.name
        container = None
        if body.code_tool:
            container_id = self.output.container_id = self._container_for(body.code_tool, items, stack)
            container = await stack.enter_async_context(self._containers.using(store, container_id))
            self._container, self._attached = container, await container.attach(files)
            assert container.box is not None
            box = container.box
        else:  # attached files are still described to the model, and are parsed nowhere else
            session = await self._state.pool.open(Session, store, {"network": []})
            box = (await stack.enter_async_context(session)).box
            for file in to_upload(files, {}):
                source: Any = file.content
                await box.upload(source, file.name)
        self._save()
        self.output.begin()
        self.accepted.set_result(None)

        if container:
            await stack.enter_async_context(container.turn)
        await self._fit(handover, box)
        budget, most = self._state.config.budget, body.max_tool_calls
        instructions = (store.settings.instructions, standing, body.instructions)
        agent = Agent(
            model,
            instructions="\n\n".join(filter(None, instructions)),
            sandbox=box,
            budget=budget if most is None else dataclasses.replace(budget, steps=min(most, budget.steps)),
            audit_feedback=handover.runs_code,
            _store=store,
            _follow_ups=False,
            _handover=handover,
        )
        with contextlib.suppress(asyncio.CancelledError):  # what it made until then is still kept
            databases = self._state.config.databases_for(store.owner) if handover.runs_code else ()
            await agent.ask(question, databases, on_event=self._on_event)
        self.is_ending = True
        await self._conclude(conversation, container, as_json=handover.answer_format is not None)
        for place, turn in enumerate(conversation.turns):
            is_mine = place >= len(earlier) or len(turn.messages) != earlier[place]
            if is_mine and self.trace_id and self.trace_id not in turn.traces:
                turn.traces.append(self.trace_id)
        self.response["_context"] = {
            "conversation": conversation.to_json(),
            "standing": standing,
            "container_id": container.id if container else before.get("container_id"),
            "sandbox_id": box.id,
            "loaded": sorted(handover.loaded),
        }

    def _on_event(self, event: events.Event) -> None:
        self.output.on_event(event)
        if isinstance(event, events.RunStarted):  # from now on, also a killed run can be deleted whole
            logs.note_trace(event.trace_id)
            self._link(event.trace_id)
            self._save()

    def _link(self, trace_id: str) -> None:
        if (container := self._container) and container.is_automatic:
            container.traces.add(trace_id)
            container.shelf.responses.note_run(trace_id, container.id, ())
            container.folder.tie(self._attached, trace_id)
        if self._repeats:
            self._store.responses.note_run(trace_id, None, self._repeats)

    def _container_for(self, tool: CodeTool, items: Sourced, stack: contextlib.AsyncExitStack) -> str:
        """`auto` goes on in the container of the response before, unless it asks for other limits."""
        transcript = Transcript(self._state, self._store, self._body)
        if isinstance(tool.container, str):
            stack.enter_context(transcript.served_by(tool.container, self.response))
            return tool.container
        self._containers.options_for(tool.container)
        wanted = tool.container.model_dump(include={"memory_limit", "network_policy"}, exclude_none=True)
        if earlier := earlier_container(items, self._before) or transcript.free_container():
            with contextlib.suppress(NotFoundError):
                record = self._shelves.for_new(self._store).resources.get(CONTAINER, earlier)
                if all(record.get(name) == value for name, value in wanted.items()):
                    stack.enter_context(transcript.served_by(earlier, self.response))
                    return str(earlier)
        new = NewContainer(name="auto", **wanted)
        made: str = self._containers.create(self._store, new, automatic=True)["id"]

        async def discard_if_unused() -> None:
            if not self.trace_id:
                await self._containers.delete(self._store, made)

        stack.push_async_callback(discard_if_unused)
        stack.enter_context(transcript.served_by(made, self.response, is_new=True))
        return made

    async def _fit(self, handover: Handover, box: AsyncSandbox) -> None:
        """The container is what it is now, whatever the conversation last saw of it."""
        conversation, present = handover.conversation, {file.name for file in await box.files()}
        conversation.files = {name: sha for name, sha in conversation.files.items() if name in present}
        conversation.tables = [name for name in conversation.tables if name in present]
        same = self._before.get("sandbox_id") == box.id
        handover.loaded = set(self._before["loaded"] if same else ())
        handover.variables_lost = handover.runs_code and bool(self._before) and not same

    async def _conclude(
        self, conversation: Conversation, container: Container | None, *, as_json: bool
    ) -> None:
        if (run := self.output.run) is None:
            self.response["status"] = "cancelled"
            return
        self.output.end_call("incomplete")
        made, files = [item.name for item in run.artifacts if item.kind == "file"], {}
        if container and container.box:
            for item in run.artifacts:
                is_twin = item.kind == "figure" and item.media_type == "image/svg+xml"  # of a PNG
                if (
                    item.kind != "file"
                    and item.media_type.startswith("image/")
                    and not (item.saved_as or is_twin)
                ):
                    name, path = item.name, PurePosixPath(item.name)
                    if conversation.files.get(name, item.sha256) != item.sha256:
                        name = f"{path.stem}-{item.sha256[:8]}{path.suffix}"
                    conversation.files[name] = (await container.box.upload(item, name)).sha256
                    made.append(name)
            files = await container.store_files(run.trace_id)
        calls = [call for call in conversation.open_calls() if call.name not in ACTIONS]
        awaited = conversation.awaited_call()
        asks_user = awaited is not None and awaited.name in ACTIONS
        offered = {tool.name for tool in self._body.tools if not isinstance(tool, CodeTool)}
        handed = [] if asks_user else [c for c in calls if c.name in offered and not c.invalid_arguments]
        handed = handed[:1] if self._body.parallel_tool_calls is False else handed
        for call in calls:
            if call in handed:
                self.output.add_function_call(call)
            else:
                conversation.add_result(call, "Not called. Call it again if it is needed.", ok=False)
        lacks_json = as_json and not handed and run.status != "answered"
        end = ending(run, lacks_json=lacks_json)
        if not handed and end["status"] in ("completed", "incomplete"):
            if lacks_json:
                self.output.add_refusal(run.answer)
            else:
                cite = cited_in_json if as_json else cited
                self.output.add_message(*cite(run.answer, files, made), end["status"])
        self.response |= end

    def _save(self) -> None:
        if self.response["store"]:
            put, response_id = self._store.resources.put, self.response["id"]
            put(RESPONSE, response_id, self.response, trace_id=self.trace_id)
            if key := self.response.get("_key"):
                record = {"response_id": response_id, "digest": key["digest"]}
                put(KEY, key["name"], record, trace_id=self.trace_id)

    def _save_the_end(self) -> None:
        """A trace that was deleted meanwhile, its own or an earlier turn's, has just been stored again."""
        self._save()
        if self.trace_id and (gone := self._store.traces.missing({self.trace_id, *self._repeats})):
            self._link(self.trace_id)
            self._store.deletion.finish(gone)
