"""Stores what a Responses service did in a trial as a trace."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from workings.evals.judging import records_of
from workings.evals.subject import Assignment, Submission
from workings.models.hosted.endpoint import Endpoint
from workings.records import Usage
from workings.records.media import media_type
from workings.store import Store
from workings.trace import keys
from workings.trace.formats.builder import Builder
from workings.trace.formats.openai import read_response
from workings.trace.importing import Importer


@dataclass
class Exchange:
    assignment: Assignment
    inputs: Mapping[str, bytes]
    endpoint: Endpoint
    instructions: str | None
    start: int = 0
    end: int = 0
    response: dict[str, Any] | None = None
    """None if the time ran out."""
    made: Mapping[str, bytes | None] = field(default_factory=dict)


def store_exchange(store: Store, exchange: Exchange) -> Submission:
    assignment, response = exchange.assignment, exchange.response
    # A trace's id is the hash of its record, and two trials may get the very same response.
    run = Builder("openai", os.urandom(16).hex(), (response or {}).get("id"))
    run.ask(assignment.question)
    if exchange.inputs:
        staging = run.add("upload files", "staging", {})
        for name, content in exchange.inputs.items():
            run.add_file(staging, name, content, media_type(name), role="input")
    if response is not None:
        read_response(run, response)
        _price(run, exchange.endpoint)
    _attach(run, exchange.made)
    run.root.start, run.root.end = exchange.start, exchange.end
    run.root.set(
        {
            keys.AGENT_NAME: exchange.endpoint.host,
            keys.MODEL: run.root.attributes.get(keys.MODEL) or exchange.endpoint.name or None,
            keys.INSTRUCTIONS: exchange.instructions or None,
            keys.BUDGET: dataclasses.asdict(assignment.budget),
        }
    )
    if spent := _overspent(run, exchange):
        run.root.set(
            {keys.RUN_STATUS: "out_of_budget", keys.ERROR_MESSAGE: f"the budget for {spent} ran out"}
        )
    elif not run.said and keys.RUN_STATUS not in run.root.attributes:
        run.fail("the response has no answer")
    importer = Importer(store, assignment.tags)
    files = records_of({name: content for name, content in exchange.made.items() if content is not None})
    return Submission(trace_id=importer.add(run.finish()).trace_id, files=files)


def _price(run: Builder, endpoint: Endpoint) -> None:
    """At list prices, where the service states no cost and is a known provider."""
    for call in run.drafts:
        if call.kind == "model" and keys.COST not in call.attributes:
            counts = (keys.INPUT_TOKENS, keys.OUTPUT_TOKENS, keys.CACHE_READ_TOKENS)
            usage = Usage(*(call.attributes.get(key, 0) for key in counts))
            call.set({keys.COST: endpoint.cost_of(usage)})


def _overspent(run: Builder, exchange: Exchange) -> str | None:
    """Only the time can be kept from outside. The rest is judged afterwards."""
    budget = exchange.assignment.budget
    if exchange.response is None:
        return f"seconds ({budget.seconds:g})"

    def total(*names: str) -> float:
        return float(sum(draft.attributes.get(name, 0) for draft in run.drafts for name in names))

    used = {
        "steps": sum(draft.kind == "execution" for draft in run.drafts),
        "tokens": total(keys.INPUT_TOKENS, keys.OUTPUT_TOKENS),
        "cost": total(keys.COST),
    }
    for name, amount in used.items():
        if (most := getattr(budget, name)) is not None and amount > most:
            return f"{name} ({most:,})"
    return None


def _attach(run: Builder, made: Mapping[str, bytes | None]) -> None:
    """The response does not say which step made a file, so it goes to the last that names it."""
    steps = [draft for draft in run.drafts if draft.kind == "execution"]
    for step in steps:
        if cited := step.attributes.get(keys.ARTIFACTS):
            step.attributes[keys.ARTIFACTS] = [file for file in cited if made.get(file["name"]) is None]
    sound = [step for step in steps if step.ok is not False] or steps
    for name, content in made.items():
        if content is not None and sound:
            naming = [step for step in sound if name in step.attributes[keys.CODE]] or sound
            run.add_file(naming[-1], name, content, media_type(name))
