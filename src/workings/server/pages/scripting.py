"""Asks the model for a script that sets up the list of traces. It runs in the browser: see static/worker.js."""

import asyncio
import re
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Form, Request

from workings import models
from workings.errors import InputError, ModelError
from workings.models import Message
from workings.records.run import STATUSES
from workings.server.state import CallersStore, Shared
from workings.text import well_formed

router = APIRouter()

API = {
    "page.reset()": "Clears the filters, the time range and the order",
    "page.filter({text, status, model, tag, flagged, minCost, maxCost, minSeconds, maxSeconds})": (
        "Sets the filters that are given; null clears one. text is words in the question, flagged is true or "
        f"false, and costs are dollars. status is one of {', '.join(STATUSES)}"
    ),
    "page.today()": "Runs started today",
    "page.yesterday()": "Runs started yesterday",
    "page.last(count, unit)": "Runs started in the last so many minutes, hours, days or weeks",
    "page.between(first, last)": "Runs started on these days (YYYY-MM-DD), both included; null leaves an end open",
    "page.sort(order)": "newest, oldest, slowest or costliest first",
    "page.selectFirst(count)": "Selects the first rows of the new list",
    "page.select(ids)": "Selects these runs and no others",
    "page.onlySelected()": "Lists only the selected runs",
    "page.say(text)": "Tells the user something",
    "page.rows": (
        "The rows on screen, to be read before changing the list: "
        "{id, question, status, model, tags, flagged, cost, seconds, started}"
    ),
    "page.selected": "The ids that are selected",
    "page.filters": "The filters that are set",
}
_INSTRUCTIONS = """\
You write a short JavaScript script that sets up a page listing an AI agent's runs. Reply with only the script.
Set only what is asked for. Start with page.reset(), unless the request is about the rows now on screen.
A script cannot change or delete runs. If this API cannot do what is asked, say so with page.say.

{api}

Today is {today:%A %Y-%m-%d}."""
_EXAMPLES = {
    "today's cancelled runs, oldest first": (
        'page.reset();\npage.today();\npage.filter({status: "cancelled"});\npage.sort("oldest");'
    ),
    "flagged runs about revenue that cost over 5 cents in the past 3 days": (
        'page.reset();\npage.last(3, "days");\npage.filter({flagged: true, text: "revenue", minCost: 0.05});'
    ),
    "select the 2 most expensive llama runs": (
        'page.reset();\npage.filter({model: "llama"});\npage.sort("costliest");\npage.selectFirst(2);'
    ),
    "how many of these took over a minute?": (
        'page.say(page.rows.filter((row) => row.seconds > 60).length + " of these took over a minute.");'
    ),
}
_LONGEST_WISH, _LONGEST_SCRIPT, _LONGEST_ERROR = 500, 10_000, 500
_LOCAL_TOKENS, _PATIENCE_SECONDS = 300, 300
_FENCED = re.compile(r"```[^\n`]*\n(.*?)(?:```|\Z)", re.DOTALL)

Text = Annotated[str, Form()]


@router.post("/traces/script")
async def write_script(
    request: Request,
    state: Shared,
    store: CallersStore,
    today: Annotated[date, Form()],
    wish: Text = "",
    failed: Text = "",
    error: Text = "",
) -> dict[str, str]:
    """`failed` and `error` are a first try and what went wrong with it. No stored run is read."""
    if not 0 < len(wish.strip()) <= _LONGEST_WISH:
        raise InputError(f"Say what you want to see, in at most {_LONGEST_WISH} characters.")
    messages = _prompt(wish.strip(), today)
    if failed:
        correction = f"That script failed: {error[:_LONGEST_ERROR]}\nReply with the whole script, corrected."
        messages += [Message("assistant", _fenced(failed[:_LONGEST_SCRIPT])), Message("user", correction)]
    model = await state.model(None, store)
    # Hosted reasoning models refuse a temperature, and spend a cap on thinking.
    local = model.info.provider == "local"
    asked = models.Request(
        messages, max_tokens=_LOCAL_TOKENS if local else None, temperature=0 if local else None
    )
    writing, leaving = asyncio.ensure_future(model.complete(asked)), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((writing, leaving), timeout=_PATIENCE_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if not writing.done():
            raise ModelError(f"The model wrote no script in {_PATIENCE_SECONDS} seconds.")
    finally:
        writing.cancel()
        leaving.cancel()
    return {"script": _script_in(writing.result()), "model": model.info.name}


def _prompt(wish: str, today: date) -> list[Message]:
    api = "\n".join(f"{call} // {meaning}" for call, meaning in API.items())
    messages = [Message("system", _INSTRUCTIONS.format(api=api, today=today))]
    for example, script in _EXAMPLES.items():
        messages += [Message("user", example), Message("assistant", _fenced(script))]
    return [*messages, Message("user", wish)]


def _fenced(script: str) -> str:
    return f"```js\n{script}\n```"


def _script_in(reply: models.Reply) -> str:
    text = reply.text.rpartition("</think>")[2]
    script = (block[1] if (block := _FENCED.search(text)) else text).strip()
    if reply.finish_reason == "error":
        raise ModelError(f"{reply.error} Try again.")
    if reply.finish_reason == "length" or len(script) > _LONGEST_SCRIPT:
        raise ModelError("The model's script was too long. Ask for less at once.")
    if reply.finish_reason == "refused" or not script:
        raise ModelError("The model wrote no script. Try other words, or use the filters.")
    return well_formed(script)
