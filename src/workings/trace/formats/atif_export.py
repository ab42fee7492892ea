"""Writes a run as ATIF 1.7. What the format has no field for, such as a step's outcome, goes in `extra`."""

from datetime import UTC, datetime
from typing import Any

from workings.records import Activity, ModelCall, Step
from workings.trace import keys
from workings.trace.formats import portable
from workings.trace.formats.fields import text_of
from workings.trace.origin import package_version
from workings.trace.runs import as_recorded
from workings.trace.spans import Trace

_KEPT = (keys.ARTIFACTS, keys.UNRECORDED, keys.EXIT_CODE, keys.STATUS, keys.DROPPED_BYTES, keys.REDACTED)
_ERROR = (keys.ERROR_TYPE, keys.ERROR_MESSAGE)
_OF_THE_RUN = (keys.RUN_STATUS, keys.TAGS, keys.REVISION, keys.CONVERSATION_ID, *_ERROR)


def to_atif(trace: Trace) -> dict[str, Any]:
    """One trajectory, as plain JSON data. A subagent's steps are written in line."""
    run, root = as_recorded(trace), trace.root
    executions = {span.span_id for span in trace.of_kind("execution")}
    results = {step.span_id for step in run.earlier_steps}
    steps: list[dict[str, Any]] = [_step(run.root, "user", run.question)]
    for span, each in zip(trace.spans, run.activities, strict=True):
        if isinstance(each, ModelCall):
            steps.append(_model_step(each))
        # A tool that code called shows in that code's output.
        elif (
            isinstance(each, Step)
            and not each.internal
            and (each.is_code or each.parent_id not in executions)
        ):
            if len(steps) == 1 or (steps[-1].get("llm_call_count") == 0):
                steps.append(_step(each, "agent", "") | {"llm_call_count": 0})
            kept = _known({key: span.attributes.get(key) for key in (*_KEPT, *_ERROR)})
            _add_call(steps[-1], each, kept, is_evidence=each.is_code or each.span_id in results)
    if len(steps) == 1 or "tool_calls" in steps[-1]:
        steps.append({"source": "agent", "llm_call_count": 0})
    steps[-1] |= {"message": run.answer} | _time(run.root.start and root.end)
    agent = {
        "name": run.agent or run.format or "workings",
        "version": text_of(root.attributes.get(keys.VERSION))
        or ("unknown" if run.format else package_version()),
        "model_name": run.model,
    }
    usage = {
        "total_prompt_tokens": run.usage.input_tokens,
        "total_completion_tokens": run.usage.output_tokens,
        "total_cached_tokens": run.usage.cache_read_tokens,
        "total_cost_usd": run.cost,
    }
    about = _known({key: root.attributes.get(key) for key in _OF_THE_RUN})
    context = portable.context_of(run, profiles=True)
    return {
        "schema_version": "ATIF-v1.7",
        "session_id": run.conversation_id or run.id,
        "trajectory_id": run.id,
        "agent": _known(agent),
        "steps": [{"step_id": number} | step for number, step in enumerate(steps, 1)],
        "final_metrics": (_known(usage) if run.has_usage else {}) | {"total_steps": len(steps)},
        "extra": {"workings": context | about | {keys.TRACE_ID: trace.id}},
    }


def _step(activity: Activity, source: str, message: str) -> dict[str, Any]:
    return {"source": source, "message": message} | _time(activity.start)


def _time(nanoseconds: int | None) -> dict[str, str]:
    return {"timestamp": datetime.fromtimestamp(nanoseconds / 1e9, UTC).isoformat()} if nanoseconds else {}


def _model_step(call: ModelCall) -> dict[str, Any]:
    metrics = (used := call.usage) and {
        "prompt_tokens": used.input_tokens,
        "completion_tokens": used.output_tokens,
        "cached_tokens": used.cache_read_tokens,
        "cost_usd": used.cost,
        "extra": {"cache_creation_input_tokens": used.cache_write_tokens}
        if used.cache_write_tokens
        else None,
    }
    optional = {"model_name": call.model, "metrics": _known(metrics) if metrics else None}
    return _step(call, "agent", call.plan) | {"llm_call_count": 1} | _known(optional)


def _add_call(written: dict[str, Any], step: Step, kept: dict[str, Any], *, is_evidence: bool) -> None:
    arguments = {
        "python": {"code": step.code},
        "shell": {"command": step.code},
        "sql": {"sql": step.code},
        "edit": {"command": step.command, "path": step.path, "diff": step.code or None},
    }.get(step.language, step.arguments)
    call = {
        "tool_call_id": step.span_id,
        "function_name": step.language if step.is_code else step.tool,
        "arguments": arguments if isinstance(arguments, dict) else _known({"input": arguments}),
    }
    result = {
        "source_call_id": step.span_id,
        "content": step.output if is_evidence else "",
        "extra": {"workings": {"ok": step.ok if is_evidence else True, "attributes": kept}},
    }
    written.setdefault("tool_calls", []).append(call)
    written.setdefault("observation", {"results": []})["results"].append(_known(result))


def _known(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
