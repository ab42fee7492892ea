"""Writes a run as ATIF 1.7. What the format has no field for, such as a step's outcome, goes in `extra`."""

from datetime import UTC, datetime
from typing import Any

from workings.trace import keys
from workings.trace.formats import portable
from workings.trace.formats.fields import get, text_of
from workings.trace.origin import package_version
from workings.trace.recorded import Recorded
from workings.trace.records import Span
from workings.trace.transcript import Step, is_tool_call

_KEPT = (keys.ARTIFACTS, keys.UNRECORDED, keys.EXIT_CODE, keys.STATUS, keys.DROPPED_BYTES, keys.REDACTED)


def to_atif(recorded: Recorded) -> dict[str, Any]:
    """One trajectory, as plain JSON data. A subagent's steps are written in line."""
    trace, root = recorded.trace, recorded.trace.root
    transcript = recorded.transcript
    evidence = {step.span_id: step for step in (*transcript.earlier_steps, *transcript.steps)}
    executions = {span.span_id for span in trace.of_kind("execution")}
    steps: list[dict[str, Any]] = [_step(root, "user", transcript.question)]
    for span in trace.spans:
        if span.kind == "model":
            steps.append(_model_step(span))
        elif span.is_step or is_tool_call(span, executions):
            if len(steps) == 1 or (steps[-1].get("llm_call_count") == 0):
                steps.append(_step(span, "agent", "") | {"llm_call_count": 0})
            _add_call(steps[-1], span, evidence.get(span.span_id))
    if len(steps) == 1 or "tool_calls" in steps[-1]:
        steps.append({"source": "agent", "llm_call_count": 0})
    steps[-1] |= {"message": transcript.answer} | _time(root, root.end)

    agent = {
        "name": text_of(get(root.attributes, keys.AGENT_NAME) or recorded.format) or "workings",
        "version": text_of(root.attributes.get(keys.VERSION))
        or ("unknown" if recorded.format else package_version()),
        "model_name": text_of(root.attributes.get(keys.MODEL)) or None,
    }
    totals = trace.totals
    usage = {
        "total_prompt_tokens": totals.input_tokens,
        "total_completion_tokens": totals.output_tokens,
        "total_cached_tokens": totals.cache_read_tokens,
        "total_cost_usd": recorded.cost,
    }
    context = portable.context_of(recorded, profiles=True)
    return {
        "schema_version": "ATIF-v1.7",
        "session_id": text_of(root.attributes.get(keys.CONVERSATION_ID)) or recorded.id,
        "trajectory_id": recorded.id,
        "agent": _known(agent),
        "steps": [{"step_id": number} | step for number, step in enumerate(steps, 1)],
        "final_metrics": (_known(usage) if trace.has_usage else {}) | {"total_steps": len(steps)},
        "extra": {"workings": context | _known({keys.RUN_STATUS: root.attributes.get(keys.RUN_STATUS)})},
    }


def _step(span: Span, source: str, message: str) -> dict[str, Any]:
    return {"source": source, "message": message} | _time(span, span.start)


def _time(span: Span, nanoseconds: int | None) -> dict[str, str]:
    if nanoseconds is None or span.lacks("time"):
        return {}
    return {"timestamp": datetime.fromtimestamp(nanoseconds / 1e9, UTC).isoformat()}


def _model_step(span: Span) -> dict[str, Any]:
    found = span.attributes.get
    written = found(keys.CACHE_WRITE_TOKENS)
    metrics = {
        "prompt_tokens": found(keys.INPUT_TOKENS),
        "completion_tokens": found(keys.OUTPUT_TOKENS),
        "cached_tokens": found(keys.CACHE_READ_TOKENS),
        "cost_usd": found(keys.COST),
        "extra": {"cache_creation_input_tokens": written} if written else None,
    }
    optional = {"model_name": text_of(found(keys.MODEL)) or None, "metrics": _known(metrics) or None}
    return _step(span, "agent", text_of(found(keys.PLAN))) | {"llm_call_count": 1} | _known(optional)


def _add_call(step: dict[str, Any], span: Span, evidence: Step | None) -> None:
    found = span.attributes.get
    name, arguments = found(keys.TOOL_NAME, span.name), found(keys.TOOL_ARGUMENTS)
    if span.kind == "execution":
        shell = found(keys.LANGUAGE) == "shell"
        name, arguments = (
            "shell" if shell else "python",
            {"command" if shell else "code": found(keys.CODE, "")},
        )
    elif span.kind == "edit":
        name = "edit"
        arguments = {
            "command": found(keys.EDIT_COMMAND),
            "path": found(keys.EDIT_PATH, ""),
            "diff": found(keys.DIFF),
        }
    elif not isinstance(arguments, dict):
        arguments = _known({"input": arguments})
    call = {"tool_call_id": span.span_id, "function_name": text_of(name), "arguments": arguments}
    attributes = {key: found(key) for key in _KEPT}
    result = {
        "source_call_id": span.span_id,
        "content": evidence.output if evidence else "",
        "extra": {"workings": {"ok": evidence.ok if evidence else True, "attributes": _known(attributes)}},
    }
    step.setdefault("tool_calls", []).append(call)
    step.setdefault("observation", {"results": []})["results"].append(_known(result))


def _known(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
