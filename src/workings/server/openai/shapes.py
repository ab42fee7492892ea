"""The response object at its start and at its end."""

import time

from workings.agent.records import Run
from workings.server.openai.bodies import NewResponse
from workings.server.openai.inputs import as_listed
from workings.server.openai.wire import Data

_ECHOED = {"instructions", "previous_response_id", "max_output_tokens", "max_tool_calls"}
_STATUSES = {"answered": "completed", "needs_input": "completed", "out_of_budget": "incomplete"}


def new_response(body: NewResponse, response_id: str, *, stored: bool) -> Data:
    return {
        **body.model_dump(include=_ECHOED),
        **body.model_dump(mode="json", include={"tools", "tool_choice"}, exclude_none=True),
        "text": {"format": {"type": "text"}} | body.text.model_dump(by_alias=True, exclude_none=True),
        "id": response_id,
        "object": "response",
        "created_at": int(time.time()),
        "status": "in_progress",
        "background": bool(body.background),
        "store": stored,
        "metadata": body.metadata or {},
        "parallel_tool_calls": body.parallel_tool_calls is not False,
        "output": [],
        "error": None,
        "incomplete_details": None,
        "usage": None,
        "workings": {"trace_id": None, "claims": []},
        "_input": [as_listed(item, response_id) for item in body.items],
    }


def failed(message: str) -> Data:
    return {"status": "failed", "error": {"code": "server_error", "message": message}}


def ending(run: Run, *, lacks_json: bool = False) -> Data:
    """A run that was to give JSON is not complete when it ends with a question."""
    used = run.usage
    end: Data = {
        "status": _STATUSES.get(run.status, run.status),
        "workings": {
            "trace_id": run.trace_id,
            "claims": [claim.to_json() for claim in run.claims],
            "cautions": [each.to_json() for each in run.cautions],
        },
        "usage": {
            "input_tokens": used.input_tokens,
            "output_tokens": used.output_tokens,
            "total_tokens": used.input_tokens + used.output_tokens,
            "input_tokens_details": {
                "cached_tokens": used.cached_tokens,
                "cache_write_tokens": used.cache_write_tokens,
            },
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }
    if lacks_json and end["status"] == "completed":
        end["status"] = "incomplete"
    if end["status"] == "completed":
        end["completed_at"] = int(time.time())
    elif end["status"] == "incomplete":  # OpenAI has no word for the other budgets; the message names them
        of_tokens = "tokens (" in run.answer.partition("\n")[0]
        end["incomplete_details"] = {"reason": "max_output_tokens" if of_tokens else None}
    return end | failed(run.answer) if run.status == "failed" else end
