"""The loop: stage the files, let the model write code, run it, feed back the result, repeat, audit."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from workings import auditing
from workings.agent import prompts
from workings.agent.actions import Actions, problem_with
from workings.agent.auditing import audit_answer
from workings.agent.budget import Budget, Meter, OutOfBudget, time_budget
from workings.agent.events import Cautioned, Emit, RunEnded, RunStarted, SentBack
from workings.agent.feedback import cautions_in, pictures
from workings.agent.guide import Guide
from workings.agent.handover import Handover
from workings.agent.model_call import Caller
from workings.agent.records import Run, RunStatus
from workings.agent.staging import Workspace
from workings.agent.steps import Steps
from workings.agent.tool_actions import account_of, question_about
from workings.errors import WorkingsError
from workings.models import Message, Model, ToolCall
from workings.records import Auditing, CallDecision, Claim, RecordedRun
from workings.records.claim import cautions_of
from workings.sandbox import Cell
from workings.trace.recorder import LiveSpan


class Loop:
    """One request, from the user's message to a `Run`."""

    def __init__(
        self,
        model: Model,
        guide: Guide,
        actions: Actions,
        workspace: Workspace,
        budget: Budget,
        root: LiveSpan,
        emit: Emit,
        handover: Handover | None = None,
    ) -> None:
        self._actions = actions
        self._model = model
        self._guide = guide
        self._workspace = workspace
        self._conversation = workspace.conversation
        self._root = root
        self._emit = emit
        self._meter = Meter(budget, handover.output_tokens if handover else None)
        self._must_call = handover.must_call if handover else ()
        self._goes_on = bool(handover and handover.goes_on)
        self._caller = Caller(model, guide, self._meter, workspace.box, actions, emit)
        self._steps = Steps(workspace, actions, emit)
        self._claims: Sequence[Claim] = ()
        self._sent_back = self._gives_feedback = False
        self._told: set[str] = set()

    async def run(
        self,
        text: str,
        decision: CallDecision | None,
        inputs: Mapping[str, Path],
        read_options: Mapping[str, Any],
        audit_feedback: bool,
    ) -> Run:
        self._emit(RunStarted(self._root.trace_id, self._conversation.id, self._model.info))
        seconds, self._gives_feedback = self._meter.budget.seconds, audit_feedback
        try:
            async with time_budget(seconds) as deadline:
                briefing = await self._workspace.stage(
                    inputs, read_options, self._guide, self._root, self._emit, decides=decision is not None
                )
                if question := await self._take_in(text, briefing, decision):
                    return await self._end("needs_input", question)
                status, answer = await self._audited_answer()
        except OutOfBudget as reason:
            return await self._give_up("out_of_budget", str(reason))
        except TimeoutError:
            if not deadline.expired():
                raise
            return await self._give_up("out_of_budget", f"the budget for time ({seconds:g} s) ran out")
        except WorkingsError as error:
            return await self._give_up("failed", str(error), error)
        except asyncio.CancelledError:
            await self._give_up("cancelled", "the run was cancelled")
            raise
        return await self._end(status, answer)

    async def _take_in(self, text: str, briefing: str, decision: CallDecision | None) -> str | None:
        """The user's message. With a decision the step that waited goes on, which may raise another question."""
        conversation = self._conversation
        if self._goes_on:
            conversation.brief(briefing)
            return None
        if not (undecided := conversation.undecided):
            conversation.begin(text, briefing)
        conversation.turns[-1].traces.append(self._root.trace_id)
        await self._workspace.store_files()
        if not undecided:
            return None
        call = conversation.take_up_paused_call()
        if decision is None or call.name not in self._actions:
            reply = "\n\n".join(filter(None, (briefing, prompts.NOT_DECIDED.format(reply=text))))
            conversation.add_result(call, reply, ok=False)
        else:
            conversation.decisions |= dict.fromkeys(undecided, decision.makes_the_call)
            with self._workspace.box.engine.tools.asking_for({"decisions": conversation.decisions}):
                if question := await self._perform(call, briefing):
                    return question
        conversation.decisions = {}
        conversation.skip_open_calls(prompts.NOT_RUN)
        return None

    async def _audited_answer(self) -> tuple[RunStatus, str]:
        status, answer = await self._work()
        claims = (
            await audit_answer(self._root, answer, self._workspace.read_turns) if status == "answered" else ()
        )
        if self._gives_feedback and self._meter.can_retry and (objection := self._objection(claims)):
            self._sent_back = True
            self._conversation.add(Message("user", self._workspace.scrubbed(objection)))
            try:
                status, answer = await self._work()
            except OutOfBudget:  # the first answer, with its flags, says more than none
                self._conversation.close(answer)
            claims = (
                await audit_answer(self._root, answer, self._workspace.read_turns)
                if status == "answered"
                else ()
            )
        self._claims = claims
        if status == "answered" and (gateway := self._workspace.box.engine.tools.gateway):
            gateway.store.journals.mark_all_used(self._conversation.id)  # a later request means new calls
        return status, answer

    def _objection(self, claims: Sequence[Claim]) -> str:
        flagged, cautions = [claim for claim in claims if claim.flagged], cautions_of(claims)
        unbacked = self._guide.unbacked(flagged) if flagged else None
        undisclosed = self._guide.undisclosed(cautions) if cautions else None
        if unbacked:
            self._emit(SentBack(f"Not backed by a step: {', '.join(claim.text for claim in flagged)}"))
        if undisclosed:
            self._emit(SentBack(f"The answer does not say this: {cautions[0].message}"))
        return "\n\n".join(filter(None, (unbacked, undisclosed)))

    def _report(self, cell: Cell) -> str:
        """Each caution is told once."""
        report = self._guide.report(cell)
        found = (
            cautions_in(cell, has_files=bool(self._conversation.tables or self._conversation.databases))
            if self._gives_feedback and cell.ok
            else ()
        )
        if cautions := [caution for caution in found if caution.message not in self._told]:
            self._told.update(caution.message for caution in cautions)
            self._emit(Cautioned(tuple(caution.message for caution in cautions)))
            return self._guide.cautioned(report, cautions)
        return report

    async def _work(self) -> tuple[RunStatus, str]:
        """Lets the model act until it answers, or asks for something from outside."""
        while True:
            self._workspace.save()
            await self._preload()
            message, cut_off = await self._caller.next_reply(self._conversation, self._root)
            if cut_off or not (message.tool_calls or message.text.strip()):
                self._send_back(message, prompts.CUT_OFF if cut_off else prompts.EMPTY)
                continue
            if self._must_call and not message.tool_calls:
                self._send_back(message, prompts.MUST_CALL.format(names=", ".join(self._must_call)))
                continue
            if (form := self._guide.answer_format) and not message.tool_calls:
                text, faults = await form.read(message.text)
                if faults:
                    self._send_back(message, faults, as_it_is=True)
                    continue
                message = dataclasses.replace(message, text=text)
            self._conversation.add(message)
            if not message.tool_calls:
                return "answered", message.text.strip()
            for call in message.tool_calls:
                if problem := problem_with(call, self._actions):
                    self._refuse(call, problem)
                elif self._actions[call.name].perform is None:
                    self._conversation.waiting_for = call.id
                    return "needs_input", self._actions[call.name].written(call.arguments).strip()
                elif question := await self._perform(call):
                    return "needs_input", question

    async def _preload(self) -> None:
        """Loads tables for a model that needs it, in a recorded step, so that the trace can be replayed."""
        tables, loaded = self._conversation.loadable_tables, self._workspace.loaded
        if code := self._guide.preamble(tables, loaded):
            await self._steps.perform("python", {"code": code})
            loaded.update(tables)

    async def _perform(self, call: ToolCall, briefing: str = "") -> str | None:
        """Gives a question for the user, if a tool call needs their decision."""
        self._meter.before_step()
        # Should this process die, they would be those of another moment.
        self._conversation.last_variables = None
        self._must_call = ()
        self._workspace.save()
        cell = await self._steps.perform(call.name, call.arguments)
        if undecided := [each for each in cell.calls if each.needs_decision]:
            undecided = [each for each in undecided if each.status == undecided[0].status]
            self._conversation.waiting_for, self._conversation.undecided = call.id, [c.id for c in undecided]
            self._conversation.undecided_were_sent = undecided[0].status == "unknown"
            self._conversation.brief(briefing)
            await self._workspace.store_variables()
            return question_about(undecided)
        self._meter.after_attempt(cell.ok)
        images = pictures(cell) if self._model.info.sees_images else ()
        report = "\n".join(filter(None, (briefing, self._report(cell), account_of(cell))))
        self._conversation.add_result(call, self._workspace.scrubbed(report), ok=cell.ok, images=images)
        return None

    def _refuse(self, call: ToolCall, problem: str) -> None:
        self._meter.after_attempt(ok=False)
        self._conversation.add_result(call, problem, ok=False)
        self._emit(SentBack(problem))

    def _send_back(self, message: Message, problem: str, *, as_it_is: bool = False) -> None:
        self._meter.after_attempt(ok=False)
        self._conversation.add(Message("assistant", message.text.strip() or "..."))
        self._conversation.add(Message("user", problem if as_it_is else self._guide.unusable(problem)))
        self._emit(SentBack(problem))

    async def _give_up(self, status: RunStatus, reason: str, error: Exception | None = None) -> Run:
        account = self._steps.account(reason)
        self._conversation.close(account)
        return await self._end(status, account, error)

    async def _end(self, status: RunStatus, answer: str, error: Exception | None = None) -> Run:
        self._root.note(RecordedRun(status=status, answer=answer))
        if self._sent_back and status != "answered":  # or the draft's claims would pass for the run's
            self._root.begin(Auditing(claims=(), rules=auditing.RULES)).end()
        with contextlib.suppress(WorkingsError):  # the sandbox may be what failed
            await self._workspace.store_files()
            await self._workspace.store_last_variables()
        self._workspace.save()
        self._workspace.drop_deleted_turns()
        self._root.end(error)
        run = Run(
            status=status,
            answer=answer,
            claims=tuple(self._claims),
            artifacts=self._steps.artifacts(self._conversation.files),
            trace_id=self._root.trace_id,
            conversation_id=self._conversation.id,
            usage=self._meter.usage(),
        )
        self._emit(RunEnded(run))
        return run
