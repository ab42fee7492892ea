"""Reads ATIF, the Agent Trajectory Interchange Format, up to version 1.8."""

import re
from typing import Any

from workings.errors import InputError, LimitError
from workings.trace import keys
from workings.trace.formats import portable
from workings.trace.formats.builder import Builder, Draft, stated_usage
from workings.trace.formats.calls import finish_call, start_call
from workings.trace.formats.fields import Data, count, get, moment, objects, text_of
from workings.trace.spans import Trace

_NEWEST = (1, 8)
_METRICS = ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd")
_MAX_SUBAGENT_DEPTH = 32


def recognises(record: Data) -> bool:
    if text_of(record.get("schema_version")).startswith("ATIF"):
        return True
    steps = record.get("steps")
    first = steps[0] if isinstance(steps, list) and steps else None
    return bool(get(first, "step_id") and get(first, "source"))


def read(record: Data) -> Trace:
    version = re.fullmatch(r"ATIF-v(\d{1,4})\.(\d{1,4})", text_of(record.get("schema_version")))
    if version and (int(version[1]), int(version[2])) > _NEWEST:
        raise InputError(f"{version[0]} is newer than the versions that are read, which go up to 1.8")
    run = Builder("atif", record, get(record, "trajectory_id", "session_id"))
    _Trajectory(run, run.root, record, depth=0).read()
    if ours := _ours(record):
        run.root.set(portable.restored(run, ours))
        run.root.ok = not ours.keys() & {keys.ERROR_TYPE, keys.ERROR_MESSAGE}
    return run.finish()


def _ours(data: Any) -> Data | None:
    """What our own export added, as the format has no place for it."""
    found = get(get(data, "extra"), "workings")
    return found if isinstance(found, dict) else None


class _Trajectory:
    def __init__(self, run: Builder, agent: Draft, record: Data, depth: int) -> None:
        if depth > _MAX_SUBAGENT_DEPTH:
            raise LimitError(f"its subagents are nested more than {_MAX_SUBAGENT_DEPTH} deep")
        self._run, self._agent, self._record, self._depth = run, agent, record, depth
        self._model = get(record.get("agent"), "model_name")
        self._subagents = objects(record, "subagent_trajectories")[:]

    def read(self) -> None:
        run, first = self._run, len(self._run.drafts)
        self._agent.set({keys.AGENT_NAME: text_of(get(self._record.get("agent"), "name")) or None})
        steps = objects(self._record, "steps")
        for step in steps:
            if step.get("is_copied_context") and self._depth:
                continue  # it is in the parent already
            if step.get("source") == "user":
                run.ask(text_of(step.get("message")))
            elif step.get("source") == "agent":
                self._read_turn(step)
            elif step.get("source") != "system":
                raise InputError(
                    f"a step's `source` must be user, agent or system, not {step.get('source')!r:.40}"
                )
            for result in objects(step.get("observation"), "results"):
                self._follow(result)
        times = [time for step in steps if (time := moment(step.get("timestamp")))]
        self._agent.start, self._agent.end = min(times, default=None), max(times) if times[1:] else None
        self._count_rest(run.drafts[first:])
        while self._subagents:
            self._read_subagent(self._subagents.pop(0))

    def _read_turn(self, step: Data) -> None:
        run, metrics, first = self._run, step.get("metrics"), len(self._run.drafts)
        if count(step.get("llm_call_count")) != 0:
            written = get(get(metrics, "extra"), "cache_creation_input_tokens")
            prompt, completion, cached, cost = (get(metrics, name) for name in _METRICS)
            usage = stated_usage(prompt, completion, cached, written, cost)
            if step.get("is_copied_context"):
                usage = stated_usage(0, 0, cost=0)  # paid for in the trajectory that it was copied from
            run.model_call(step.get("model_name") or self._model, usage)
        calls, run.said = {}, []
        for number, call in enumerate(objects(step, "tool_calls")):
            call_id = text_of(call.get("tool_call_id")) or str(number)
            calls[call_id] = start_call(run, call.get("function_name"), call.get("arguments"), call_id)
        # An agent speaks and acts in one step. If it hands in an answer by a call, that is what counts.
        handed_in = run.said if any(draft.has_output for draft in calls.values()) else []
        run.said = handed_in[-1:] or list(filter(None, [text_of(step.get("message"))]))
        self._read_results(objects(step.get("observation"), "results"), calls)
        for draft in run.drafts[first:]:
            draft.start = moment(step.get("timestamp"))

    def _read_results(self, results: list[Data], calls: dict[str, Draft]) -> None:
        waiting = {call_id: draft for call_id, draft in calls.items() if not draft.has_output}
        found: dict[str, list[Data]] = {call_id: [] for call_id in waiting}
        unnamed = [result for result in results if result.get("source_call_id") is None]
        for result in results:
            found.get(text_of(result.get("source_call_id")), []).append(result)
        unanswered = [call_id for call_id in waiting if not found[call_id]]
        # A terminal gives one screen for several commands, which goes to the last of them.
        for call_id, result in zip(reversed(unanswered), reversed(unnamed), strict=False):
            found[call_id].append(result)
        for call_id, draft in waiting.items():
            self._finish(draft, found[call_id])

    def _finish(self, draft: Draft, results: list[Data]) -> None:
        texts = [text_of(result["content"]) for result in results if result.get("content") is not None]
        output, extra = "\n".join(texts) if texts else None, results[0].get("extra") if results else None
        if results and (ours := _ours(results[0])):
            draft.finish(output, ours["ok"] if isinstance(ours.get("ok"), bool) else None)
            draft.set(portable.restored(self._run, ours.get("attributes")))
        elif any(result.get("subagent_trajectory_ref") for result in results):
            draft.ok, draft.has_output = True, True  # a subagent's report is a model's words, not evidence
            draft.set({keys.OUTPUT: output})
        else:
            if type(exit_code := get(extra, "exit_code", "return_code")) is int:
                draft.set({keys.EXIT_CODE: exit_code})
            finish_call(self._run, draft, output, get(extra, "is_error"))

    def _follow(self, result: Data) -> None:
        for reference in objects(result, "subagent_trajectory_ref"):
            name = "trajectory_id" if reference.get("trajectory_id") else "session_id"
            found = next((sub for sub in self._subagents if sub.get(name) == reference.get(name)), None)
            if found is not None:
                self._subagents.remove(found)
                self._read_subagent(found)
            else:  # it is in another file, which a record may not make us open
                self._run.add("subagent", "tool", {keys.TOOL_NAME: "subagent"}).finish(None, None)

    def _read_subagent(self, record: Data) -> None:
        run = self._run
        outer = run.parent, run.questions, run.said
        agent = run.add(text_of(get(record.get("agent"), "name")) or "subagent", "agent", {})
        run.parent, run.questions, run.said = agent, [], []
        _Trajectory(run, agent, record, self._depth + 1).read()
        agent.set(
            {keys.INPUT: "\n\n".join(run.questions) or None, keys.OUTPUT: "\n\n".join(run.said) or None}
        )
        run.parent, run.questions, run.said = outer

    def _count_rest(self, drafts: list[Draft]) -> None:
        totals = self._record.get("final_metrics")
        prompt, completion, cached, cost = (get(totals, f"total_{name}") for name in _METRICS)
        self._run.count_rest(stated_usage(prompt, completion, cached, cost=cost), drafts)
