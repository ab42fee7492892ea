"""The overview, and the caller's plan for grading and alerts."""

from typing import Annotated

from fastapi import APIRouter, Query

from workings.errors import InputError, LimitError
from workings.server.api.bodies import Json, Raw, takes
from workings.server.state import CallersStore, Shared
from workings.text import decoded
from workings.watching.overview import SPANS, Overview
from workings.watching.plan import remove_plan, set_plan
from workings.watching.shares import DIMENSIONS
from workings.watching.status import status_of
from workings.watching.webhooks import Webhooks
from workings.yaml_file import YamlFile

router = APIRouter()


@router.get("/overview")
def get_overview(
    store: CallersStore,
    time: Annotated[str, Query(description=f"One of {', '.join(SPANS)}.")] = "7d",
    by: Annotated[str, Query(description=f"One of {', '.join(DIMENSIONS)}.")] = "version",
    environment: Annotated[str | None, Query(description="Only runs of this one.")] = None,
    a: Annotated[str | None, Query(description="A group that `b` is compared with.")] = None,
    b: str | None = None,
) -> Json:
    """Flags, cautions, failures, time and cost of agents' runs: in all, over time and by group."""
    overview = Overview(store, time, by, environment)
    changes = {"changes": [each.to_json() for each in overview.compare(a, b)]} if a and b else {}
    return Json(overview.to_json() | changes)


@router.get("/watch")
def get_watch(store: CallersStore) -> Json:
    """The plan, what waits to be done, the judge's spending today and the latest alerts."""
    return Json(status_of(store))


@router.put("/watch", openapi_extra=takes("application/yaml", "application/json"))
def put_watch(state: Shared, store: CallersStore, body: Raw) -> Json:
    """Grades every run by this plan, the stored ones too. It may name our rules, and the server's models."""

    def check_model(name: str) -> None:
        if name not in state.config.models:
            offered = ", ".join(state.config.models) or "it has none"
            raise InputError(f"The judge must be one of this server's models: {offered}.")

    webhooks = [each.name for each in Webhooks(store.settings).list(store.owner)]
    if len(body) > YamlFile.most_bytes:
        raise LimitError(f"A plan may have {YamlFile.most_bytes >> 10} KB.")
    set_plan(store, YamlFile(decoded(body, "The plan"), "The plan"), None, webhooks, check_model)
    return get_watch(store)


@router.delete("/watch")
def delete_watch(store: CallersStore) -> Json:
    """Stops grading and alerts. Grades stay."""
    remove_plan(store)
    return get_watch(store)
