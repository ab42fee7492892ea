"""Creates, finds and ends sandboxes. These routes take an API key."""

import asyncio
import json
from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, unquote

from fastapi import APIRouter, Query, Request, Response
from pydantic import AwareDatetime, BaseModel, Field

from workings.sandbox import Limits
from workings.server.e2b.fields import Environment, Word, not_supported
from workings.server.e2b.sessions import LONGEST_LIFE, E2BSession, owned
from workings.server.e2b.stored import Stored, options_for
from workings.server.relay import ADMITTED, answers_of_others
from workings.server.state import CallersStore, Shared, State
from workings.store.retention import PAUSED_SANDBOX, SNAPSHOT

router = APIRouter()

Seconds = Annotated[int, Field(ge=0, le=LONGEST_LIFE)]
TEMPLATES = ("base", "code-interpreter-v1")
_USUAL_LIFE = 300
_ENVD_VERSION = "0.5.7"
"""The SDK chooses its features by this."""


class Lifespan(BaseModel, extra="allow"):
    timeout: Seconds = _USUAL_LIFE

    def refuse_other_options(self) -> None:
        for name, value in (self.model_extra or {}).items():
            if value and value != {"enabled": False} and name not in ("secure", "memory", "autoPauseMemory"):
                raise not_supported(f"the option {name!r:.50}", "Leave it out.")


class Creation(Lifespan):
    template: str = Field("base", alias="templateID")
    metadata: dict[Word, Word] | None = Field(None, max_length=100)
    variables: Environment | None = Field(None, alias="envVars")
    allow_internet_access: bool | None = None
    pauses_at_timeout: bool | None = Field(None, alias="autoPause")


class NewTimeout(BaseModel):
    timeout: Seconds


@router.post("/sandboxes", status_code=201)
@router.post("/v2/sandboxes", status_code=201)
async def create(wanted: Creation, state: Shared, store: CallersStore) -> dict[str, Any]:
    snapshot = None if wanted.template in TEMPLATES else store.resources.find(SNAPSHOT, wanted.template)
    if wanted.template not in TEMPLATES and snapshot is None:
        raise not_supported(
            f"the template {wanted.template!r:.100}", "Leave `template` out, or name a snapshot."
        )
    if wanted.allow_internet_access:
        instead = "Leave `allow_internet_access` out: a sandbox reaches the hosts that the server allows."
        raise not_supported("open internet access", instead)
    wanted.refuse_other_options()
    is_offline = wanted.allow_internet_access is False or bool(snapshot and snapshot["is_offline"])
    stored = state.part(Stored)
    if snapshot:
        session = await stored.open(store, snapshot | {"is_offline": is_offline})
    else:
        session = await state.pool.open(E2BSession, store, options_for({"is_offline": is_offline}))
    session.template, session.metadata = wanted.template, wanted.metadata or {}
    session.is_offline, session.pauses_at_timeout = is_offline, bool(wanted.pauses_at_timeout)
    session.variables |= wanted.variables or {}
    keep_for(state, session, wanted.timeout)
    return with_tokens(session)


@router.post("/sandboxes/{sandbox_id}/connect")
@router.post("/v2/sandboxes/{sandbox_id}/connect")
@router.post("/sandboxes/{sandbox_id}/resume", status_code=201)
async def connect(sandbox_id: str, wanted: Lifespan, state: Shared, store: CallersStore) -> dict[str, Any]:
    wanted.refuse_other_options()
    before = state.pool.find(E2BSession, sandbox_id)
    session = await state.part(Stored).resume(store, sandbox_id) or owned(state, store.owner, sandbox_id)
    if session is not before or wanted.timeout > (session.ends - datetime.now(UTC)).total_seconds():
        keep_for(state, session, wanted.timeout)
    return with_tokens(session)


def keep_for(state: State, session: E2BSession, seconds: float) -> None:
    async def pause_or_end() -> None:
        try:
            await state.part(Stored).pause(session)
        finally:
            await session.end()

    session.end_in(seconds, (lambda: state.jobs.spawn(pause_or_end())) if session.pauses_at_timeout else None)


@router.get("/sandboxes")
@router.get("/v2/sandboxes")
async def listing(
    shared: Shared,
    store: CallersStore,
    request: Request,
    response: Response,
    metadata: str = "",
    state: str = "running,paused",
    template: str | None = None,
    order: Literal["asc", "desc"] = "desc",
    limit: Annotated[int, Query(ge=1)] = 100,
    started_after: Annotated[AwareDatetime | None, Query(alias="startedAfter")] = None,
    last_seen: Annotated[str | None, Query(alias="nextToken")] = None,
) -> list[dict[str, Any]]:
    # The SDK quotes each name and value, and then the whole.
    wanted = {unquote(name): unquote(value) for name, value in parse_qsl(metadata, keep_blank_values=True)}
    newest_first = order == "desc"
    live = list(map(_described, shared.pool.of(E2BSession, store.owner)))
    if ADMITTED in request.scope:  # the process that asks does the rest
        return live
    for answer in await answers_of_others(shared.siblings, shared.siblings.front, request.scope):
        live += json.loads(answer)
    found = [
        each
        for each in (*live, *(_paused(record, shared) for record in store.resources.list(PAUSED_SANDBOX)))
        if each["state"] in state.split(",")
        and wanted.items() <= each["metadata"].items()
        and template in (None, each["templateID"])
        and (started_after is None or datetime.fromisoformat(each["startedAt"]) >= started_after)
        and (not last_seen or (_place(each) < last_seen if newest_first else _place(each) > last_seen))
    ]
    found.sort(key=_place, reverse=newest_first)
    if len(found) > limit:
        response.headers["x-next-token"] = _place(found[limit - 1])
    return found[:limit]


@router.get("/sandboxes/{sandbox_id}")
async def info(sandbox_id: str, state: Shared, store: CallersStore) -> dict[str, Any]:
    if not state.pool.find(E2BSession, sandbox_id) and (
        record := store.resources.find(PAUSED_SANDBOX, sandbox_id)
    ):
        return _paused(record, state)
    return with_tokens(owned(state, store.owner, sandbox_id))


@router.post("/sandboxes/{sandbox_id}/timeout", status_code=204)
async def set_timeout(sandbox_id: str, wanted: NewTimeout, state: Shared, store: CallersStore) -> None:
    keep_for(state, owned(state, store.owner, sandbox_id), wanted.timeout)


@router.delete("/sandboxes/{sandbox_id}", status_code=204)
async def kill(sandbox_id: str, state: Shared, store: CallersStore) -> None:
    await state.part(Stored).settled(store.owner, sandbox_id)
    if store.resources.has(PAUSED_SANDBOX, sandbox_id):
        await asyncio.to_thread(store.resources.delete, PAUSED_SANDBOX, sandbox_id)
        await asyncio.to_thread(store.deletion.erase_soon)
    else:
        await owned(state, store.owner, sandbox_id).end()


def _place(described: dict[str, Any]) -> str:
    return f"{datetime.fromisoformat(described['startedAt']):%Y%m%d%H%M%S%f}-{described['sandboxID']}"


def _described(session: E2BSession) -> dict[str, Any]:
    about = {"id": session.name, "template": session.template, "metadata": session.metadata}
    return _shape(
        about | {"started": session.started.isoformat()}, "running", session.ends, session.box.limits
    )


def _paused(record: dict[str, Any], state: State) -> dict[str, Any]:
    limits = state.config.sandbox.get("limits") or Limits()
    return _shape(record, "paused", datetime.fromtimestamp(record["stored"], UTC), limits)


def _shape(about: dict[str, Any], state: str, ends: datetime, limits: Limits) -> dict[str, Any]:
    return {
        "templateID": about["template"],
        "sandboxID": about["id"],
        "clientID": "workings",
        "envdVersion": _ENVD_VERSION,
        "state": state,
        "startedAt": about["started"],
        "endAt": ends.isoformat(),
        "cpuCount": limits.cpus,
        "memoryMB": limits.memory_mb,
        "diskSizeMB": limits.disk_mb,
        "metadata": about["metadata"],
        "pausedRetentionSeconds": None,
        "expiresAt": None,
    }


def with_tokens(session: E2BSession) -> dict[str, Any]:
    return _described(session) | {"envdAccessToken": session.token, "trafficAccessToken": session.token}
