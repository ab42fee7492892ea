"""Runs a conversation's turns, one at a time. A turn does not depend on a page staying open."""

import asyncio
import json
from dataclasses import dataclass

from workings.agent import Agent, events
from workings.agent.conversation import Conversation
from workings.agent.handover import Handover
from workings.agent.tool_actions import verdict_in
from workings.errors import InputError, LimitError
from workings.records import CallDecision
from workings.server.failures import Failure, failure_of
from workings.server.keys import LOCAL
from workings.server.pages.asking.live import Live
from workings.server.pages.asking.records import Data, Thread, load_options
from workings.server.state import State
from workings.sessions import Job, Session
from workings.tools.records import ToolCall

QUESTION_CHARACTERS = 50_000
_IDLE_SECONDS = 30 * 60


class ConversationSession(Session):
    loaded: set[str]
    """The tables that are in its variables."""
    last_turn: str | None = None


def running(state: State, thread: Thread) -> "Turn | None":
    return state.jobs.running(Turn, thread.key)


def start(
    state: State, thread: Thread, question: str, after: str, model: str | None, decision: bool | None
) -> None:
    """`after` is the last turn that the sender saw. It never awaits, so two copies cannot both start."""
    turns = thread.turns()
    last = turns[-1] if turns else None
    if running(state, thread) or (last and last.status == "running"):
        raise Failure(409, "A question is still being answered here. Wait for it, or stop it.")
    if after != (last.id if last else ""):
        raise Failure(409, "Nothing was sent: the conversation has moved on. Read it, then try again.")
    conversation = thread.conversation()
    calls = thread.open_calls(last, conversation) if last else []
    if decision is not None and not calls:
        raise Failure(409, "That call no longer waits for a decision.")
    decided = None if decision is None else CallDecision.of(decision, was_sent=calls[0]["was_sent"])
    question = decided.capitalize() if decided else _checked(question, calls)
    if not calls:  # nobody may decide about a call, or reply to a question, that the page does not show
        if conversation.undecided or not (last and last.status == "needs_input"):
            conversation.waiting_for = None
        conversation.undecided, conversation.decisions, conversation.variables = [], {}, None
    thread.update(unsent="" if decision is not None else question, problem="", model=model)
    # A step that goes on after a decision must find the files that it had.
    files = thread.waiting_files() if decision is None else []
    turn = Turn(state, thread, conversation, question, decided, files, model, after)
    state.jobs.start(turn, thread.key).task.add_done_callback(lambda _: turn.live.say(""))


async def end(state: State, thread: Thread) -> None:
    """Stops its turn and closes its sandbox."""
    while turn := running(state, thread):
        await turn.cancel()
    if session := state.pool.find(ConversationSession, thread.key):
        await session.end()


@dataclass(eq=False)
class Turn(Job):
    state: State
    thread: Thread
    conversation: Conversation
    question: str
    decision: CallDecision | None
    files: list[Data]
    """Those that came with the question, until the conversation has them."""
    model: str | None
    after: str

    def __post_init__(self) -> None:
        self.live = Live(self.question)
        self._has_begun = False
        self._calls: tuple[ToolCall, ...] = ()

    async def cancel(self) -> None:
        if not self.is_ending:
            self.live.say("Stopping")
        await super().cancel()

    async def run(self) -> None:
        state, thread, live = self.state, self.thread, self.live
        session, problem = None, "The run was stopped before it began."
        try:
            live.say("Loading the model. A local one can take some minutes the first time")
            model = await state.model(self.model, thread.store)
            live.say("Starting the sandbox")
            session = await self._session()
            for file in self.files:
                with thread.store.blobs.open(file["sha256"]) as content:
                    await session.box.upload(content, file["name"])
            handover = Handover(
                conversation=self.conversation,
                decision=self.decision,
                given={file["name"]: load_options(file["choices"]) for file in self.files},
                loaded=session.loaded,
                variables_lost=bool(self.conversation.turns) and not session.last_turn,
            )
            agent = Agent(
                model,
                sandbox=session.box,
                budget=state.config.budget,
                _store=thread.store,
                _handover=handover,
            )
            await agent.ask(
                live.question, state.config.databases_for(thread.store.owner), on_event=self._on_event
            )
        except asyncio.CancelledError:
            problem = "" if state.jobs.draining else problem
            if state.jobs.draining and live.trace_id:
                thread.save_note(live.trace_id, interrupted=True)
        except Exception as error:
            problem = str(failure_of(error))
        finally:
            self.is_ending = True
            if not live.trace_id:
                thread.update(problem=problem)
            if session and live.trace_id and self._has_begun and not self.files:
                session.last_turn = live.trace_id
                session.rest(_IDLE_SECONDS)
            elif session:  # it may hold files that the user can still take back
                await session.end()

    async def _session(self) -> ConversationSession:
        pool, config, store = self.state.pool, self.state.config, self.thread.store
        if session := pool.find(ConversationSession, self.thread.key):
            if session.last_turn == self.after:
                session.wake()
                return session
            await session.end()  # its last turn was deleted, or one ran elsewhere
        tools = config.tools if store.owner in (LOCAL, *config.tools_for) else None
        session = await pool.open(ConversationSession, store, {"tools": tools}, self.thread.key)
        session.loaded = set()
        return session

    def _on_event(self, event: events.Event) -> None:
        self.live.take(event)
        match event:
            case events.RunStarted():
                self.thread.update(unsent="")
            case events.ModelCalled() | events.StepStarted():
                self._has_begun = True
                self._hand_over_files()
            case events.StepEnded(calls=calls):
                self._calls = calls
            case events.RunEnded(run):
                self._hand_over_files()
                undecided = self.conversation.undecided if run.status == "needs_input" else []
                if shown := [_shown(call) for call in self._calls if call.id in undecided]:
                    self.thread.save_note(run.trace_id, calls=shown)

    def _hand_over_files(self) -> None:
        stored = self.conversation.files if self.conversation.turns else {}
        taken = [file for file in self.files if stored.get(file["name"]) == file["sha256"]]
        for file in taken:
            self.thread.save_file((self.thread.file(file["id"]) or file) | {"turn": self.live.trace_id})
        self.files = [file for file in self.files if file not in taken]


def _shown(call: ToolCall) -> Data:
    """Whole, and not from the trace, which may cut or redact: what is approved must be what was seen."""
    arguments = json.dumps(call.arguments, ensure_ascii=False, indent=2)
    return {"id": call.id, "tool": call.tool, "arguments": arguments, "was_sent": call.status == "unknown"}


def _checked(question: str, calls: list[Data]) -> str:
    question = question.replace("\r\n", "\n").strip()
    if not question:
        raise InputError("Type a question first.")
    if len(question) > QUESTION_CHARACTERS:
        raise LimitError(
            f"A question may have {QUESTION_CHARACTERS:,} characters, and this has {len(question):,}. "
            "Put the data in a file."
        )
    if calls and verdict_in(question) is not None:
        raise InputError("Use the buttons under the call to decide about it.")
    return question
