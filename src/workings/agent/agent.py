"""`Agent` and `ask`: a model, a sandbox and a conversation, put together for the loop."""

import asyncio
import dataclasses
import threading
from collections.abc import AsyncGenerator, Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

from workings.agent import prompts
from workings.agent.actions import ACTIONS, Actions
from workings.agent.budget import Budget
from workings.agent.conversation import Conversation
from workings.agent.events import Emit, Event
from workings.agent.guide import Guide
from workings.agent.handover import Handover
from workings.agent.loop import Loop
from workings.agent.records import Run
from workings.agent.small_guide import SmallGuide
from workings.agent.staging import Workspace
from workings.agent.tool_actions import actions_with, check_mode, verdict_in
from workings.errors import ConfigError, InputError
from workings.models import Model, resolve_model
from workings.records import CallDecision, RecordedRun
from workings.sandbox import AsyncSandbox, Sandbox, run_sync
from workings.sandbox.inputs import Paths, find_inputs
from workings.settings import Settings, load_settings
from workings.store import Store, open_store
from workings.text import well_formed
from workings.trace.codec import encode
from workings.trace.origin import Tags, tag_list
from workings.trace.recorder import LiveSpan, Recorder

if TYPE_CHECKING:
    from workings.tools.toolbox import Toolbox

Result = TypeVar("Result")


class Agent:
    """Holds a conversation, and the sandbox whose variables and files its questions share.

    `conversation` reopens a stored one, by its id, the start of its id or `last`. A `sandbox` that is passed
    in stays open when the agent is closed.
    """

    def __init__(
        self,
        model: str | Model | None = None,
        *,
        instructions: str | None = None,
        sandbox: Sandbox | AsyncSandbox | None = None,
        tools: "Toolbox | None" = None,
        tool_mode: str = "code",
        budget: Budget | None = None,
        tags: Tags | None = None,
        conversation: str | None = None,
        audit_feedback: bool = True,
        _settings: Settings | None = None,
        _store: Store | None = None,
        _follow_ups: bool = True,
        _handover: Handover | None = None,
    ) -> None:
        for name, value, kind in (
            ("instructions", instructions, str),
            ("sandbox", sandbox, Sandbox | AsyncSandbox),
            ("budget", budget, Budget),
            ("conversation", conversation, str),
        ):
            if value is not None and not isinstance(value, kind):
                raise ConfigError(f"{name} cannot be {value!r:.80}: see the type of that argument.")
        self._settings = _settings or (_store.settings if _store else load_settings())
        self._wanted_model = model
        self._model: Model | None = None
        self._budget = budget or Budget()
        self._tags = tag_list(tags or ())
        self._audit_feedback = audit_feedback
        self._has_follow_ups = _follow_ups
        self._busy = False
        store = _store or open_store(self._settings)
        state = Conversation() if conversation is None else Conversation.load(store, conversation)
        state = _handover.conversation if _handover else state
        if instructions is not None or conversation is None:
            state.instructions = self._settings.instructions if instructions is None else instructions
        self._recorder = Recorder(store)
        self._owns_sandbox = sandbox is None
        box = sandbox.aio if isinstance(sandbox, Sandbox) else sandbox
        box = box or AsyncSandbox(isolation=self._settings.isolation)
        check_mode(tool_mode)
        self._tool_mode = tool_mode
        if tools is not None:
            box.engine.tools.use(tools)
        self._workspace = Workspace(box, state, store, _follow_ups and self._settings.store_content)
        self._handover = _handover
        if _handover:
            self._workspace.take_over(_handover)

    @property
    def conversation_id(self) -> str:
        return self._workspace.conversation.id

    @property
    def conversation(self) -> Conversation:
        """For this package's use."""
        return self._workspace.conversation

    async def ask(
        self,
        question: str,
        files: Paths = (),
        *,
        read_options: Mapping[str, Any] | None = None,
        on_event: Emit | None = None,
    ) -> Run:
        """Asks a question, or replies to the agent's own if the last run ended as `needs_input`.

        What stops a run from starting is raised. Once it has started, it ends with a status and a trace; so
        does one whose task is cancelled, which reports its `Run` as the last event.
        """
        if not isinstance(question, str) or not question.strip():
            raise InputError(f"The question must be some text, not {question!r:.80}.")
        if self._busy:
            raise InputError("This agent is still answering. Use one Agent for each concurrent question.")
        self._busy = True
        try:
            return await self._ask(_encodable(question), files, read_options or {}, on_event or _ignore)
        finally:
            self._busy = False

    async def stream(
        self, question: str, files: Paths = (), *, read_options: Mapping[str, Any] | None = None
    ) -> AsyncGenerator[Event, None]:
        """`ask` as its events, which end with `RunEnded`. Closing the generator cancels the run."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        task = asyncio.create_task(
            self.ask(question, files, read_options=read_options, on_event=events.put_nowait)
        )
        task.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while (event := await events.get()) is not None:
                yield event
            await task
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def close(self) -> None:
        """Frees the sandbox. The conversation stays stored."""
        if self._owns_sandbox:
            await self._workspace.box.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _ask(self, question: str, files: Paths, read_options: Mapping[str, Any], emit: Emit) -> Run:
        workspace, conversation = self._workspace, self._workspace.conversation
        inputs = await asyncio.to_thread(
            find_inputs, files, workspace.box.limits, workspace.box.engine.settings
        )
        for database in inputs.databases:
            workspace.box.engine.tools.add_database(database)
            await asyncio.to_thread(database.describe)  # a wrong password is told before the model loads
        model = await self._start()
        workspace.catch_up()
        if decision := self._decision_in(question):
            question = conversation.turns[-1].question
        guide = Guide()
        if model.info.small:
            asked = (
                f"{conversation.turns[-1].question} {question}"
                if conversation.waiting_for and not decision
                else question
            )
            guide = SmallGuide(
                asked,
                has_files=bool(
                    inputs.files
                    or workspace.box.engine.tools.databases
                    or conversation.files
                    or await workspace.box.files()
                ),
            )
        if handover := self._handover:
            guide = handover.guide() or guide
            guide.answer_format = handover.answer_format
        actions = handover.actions if handover else None
        actions = await self._actions(guide, question) if actions is None else actions
        about = RecordedRun(
            question=question,
            decision=decision,
            agent="workings",
            model=model.info.name,
            conversation_id=conversation.id if self._has_follow_ups else None,
            instructions=conversation.instructions,
            budget=dataclasses.asdict(self._budget),
        )
        workspace.box.engine.tools.conversation = conversation.id
        try:
            with self._begin(about) as root:
                loop = Loop(model, guide, actions, workspace, self._budget, root, emit, handover)
                return await loop.run(question, decision, inputs.files, read_options, self._audit_feedback)
        finally:
            workspace.box.engine.tools.conversation = None

    def _decision_in(self, message: str) -> CallDecision | None:
        """About the calls that a step waits at, if the user's message decides them."""
        conversation = self._workspace.conversation
        if not (
            conversation.undecided
            and conversation.awaited_call()
            and self._workspace.box.engine.tools.gateway
        ):
            return None
        if self._handover:
            return self._handover.decision
        verdict = verdict_in(message)
        return (
            None if verdict is None else CallDecision.of(verdict, was_sent=conversation.undecided_were_sent)
        )

    def _begin(self, about: RecordedRun) -> LiveSpan:
        """A running trace holds its conversation, against every process that shares the store."""
        start = partial(self._recorder.start, "ask", "agent", encode(about), tags=self._tags)
        if not self._has_follow_ups:
            return start()
        self._recorder.store.retention.apply()  # which cannot erase inside a write
        with self._recorder.store.conversations.alone(self.conversation_id):
            self._workspace.catch_up()
            return start()

    async def _actions(self, guide: Guide, question: str) -> Actions:
        if (tools := self._workspace.box.engine.tools.offered) is None:
            return ACTIONS
        catalog = await tools.ready()
        if isinstance(guide, SmallGuide):  # it cannot search, nor call a tool but from code
            signatures = await asyncio.to_thread(catalog.found, [question], 3)
            guide.offer_tools(prompts.SMALL_TOOLS.format(signatures=signatures))
            return ACTIONS
        guide.about_tools = prompts.CODE_MODE if self._tool_mode == "code" else ""
        return actions_with(catalog, self._tool_mode)

    async def _start(self) -> Model:
        """Starts the sandbox while the model loads, and raises the first error of either."""
        if self._model is None:
            starting = asyncio.ensure_future(self._workspace.box.start())
            loading = in_daemon_thread(lambda: resolve_model(self._wanted_model, self._settings))
            try:
                _, self._model = await asyncio.gather(starting, loading)
            finally:
                loading.cancel()
                starting.cancel()
                await asyncio.wait([starting])
        return self._model


def ask(
    question: str,
    files: Paths = (),
    *,
    model: str | Model | None = None,
    instructions: str | None = None,
    sandbox: Sandbox | AsyncSandbox | None = None,
    tools: "Toolbox | None" = None,
    tool_mode: str = "code",
    budget: Budget | None = None,
    tags: Tags | None = None,
    conversation: str | None = None,
    audit_feedback: bool = True,
    read_options: Mapping[str, Any] | None = None,
    on_event: Emit | None = None,
) -> Run:
    """Answers one question about some files, by running code in a sandbox. See `Agent` for the options."""

    async def ask_once() -> Run:
        async with Agent(
            model,
            instructions=instructions,
            sandbox=sandbox,
            tools=tools,
            tool_mode=tool_mode,
            budget=budget,
            tags=tags,
            conversation=conversation,
            audit_feedback=audit_feedback,
        ) as agent:
            return await agent.ask(question, files, read_options=read_options, on_event=on_event)

    return run_sync(ask_once())


def _ignore(event: Event) -> None:
    pass


def _encodable(text: str) -> str:
    """A command line in another encoding gives lone surrogates, which no model can be sent."""
    return well_formed(text.strip())


def in_daemon_thread(work: Callable[[], Result]) -> "asyncio.Future[Result]":
    """Unlike `to_thread`, this lets Ctrl-C end the program in the middle of a long download."""
    future: Future[Result] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(target=run, name="workings-worker", daemon=True).start()
    return asyncio.wrap_future(future)
