"""Stand-ins for a run's tools, which answer from its record. A replay never calls the real ones."""

import json
from collections import defaultdict, deque
from functools import partial
from typing import TYPE_CHECKING, Any

from workings.grading.replay.script import Script, actions_of
from workings.tools.tool import Tool, ToolFailed
from workings.trace import keys
from workings.trace.records import Span, Trace
from workings.trace.transcript import error_of

if TYPE_CHECKING:
    from workings.tools.toolbox import Toolbox


def recorded_tools(trace: Trace, script: Script) -> "Toolbox | None":
    steps = {action.span.span_id for action in actions_of(script) if action.ran_here}
    calls = [span for span in trace.of_kind("tool") if span.parent_id in steps]
    if not calls:
        return None
    from workings.tools.toolbox import Toolbox

    answers: dict[str, deque[Span]] = defaultdict(deque)
    parameters: dict[str, dict[str, Any]] = defaultdict(dict)
    for span in calls:
        name, arguments = span.attributes[keys.TOOL_NAME], span.attributes.get(keys.TOOL_ARGUMENTS) or {}
        answers[_key(name, arguments)].append(span)
        parameters[name] |= {parameter: {} for parameter in arguments}

    async def answer(name: str, arguments: dict[str, Any]) -> Any:
        if not (recorded := answers.get(_key(name, arguments))):
            raise ToolFailed("the record has no such call, and a replay makes no new ones.")
        recorded.rotate(-1)
        if recorded[-1].status != "ok":
            raise ToolFailed(error_of(recorded[-1]).removeprefix(f"{name} failed: "))
        if recorded[-1].attributes.get(keys.DROPPED_BYTES):
            raise ToolFailed("its result was too long to be recorded whole.")
        return recorded[-1].attributes.get(keys.TOOL_RESULT)

    tools = Toolbox()
    for name, properties in parameters.items():
        schema = {"type": "object", "properties": properties}
        tools._add_tool(Tool(name=name, input_schema=schema, read_only=True, call=partial(answer, name)))
    return tools


def _key(name: str, arguments: object) -> str:
    return json.dumps([name, arguments], sort_keys=True, default=repr)
