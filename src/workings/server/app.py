"""All the APIs and pages on one port."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from workings.errors import StoreError, WorkingsError
from workings.server import api, e2b, openai, pages
from workings.server.api.receiver import Receiver
from workings.server.config import Config
from workings.server.failures import Failure, failure_of, response_for
from workings.server.guard import Guard
from workings.server.metrics import Metrics
from workings.server.openai.shelves import Shelves
from workings.server.paths import is_page
from workings.server.relay import answers_of_others
from workings.server.routing import Routing, take_mail
from workings.server.siblings import Siblings
from workings.server.state import CallersStore, State
from workings.server.upkeep import Duty, Upkeep
from workings.server.watching import Watching
from workings.store.chores import INDEX
from workings.trace import indexing
from workings.trace.origin import package_version

log = logging.getLogger(__name__)


def create_app(config: Config, siblings: Siblings | None = None) -> FastAPI:
    state = State(config, siblings)
    state.part(Shelves)  # before any fork

    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        take_mail(app, state)
        if state.siblings.number in state.siblings.back:
            searching = Duty(INDEX, indexing.index, indexing.AT_ONCE)
            state.part(Upkeep).start(state.part(Receiver).duty, searching, *Watching(state).duties())
        yield
        await state.drain()

    app = FastAPI(
        title="workings",
        version=package_version(),
        lifespan=lifespan,
        openapi_url="/api/openapi.json",
        docs_url=None,  # these two load scripts from elsewhere
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.shared = state
    for router in (api.router, openai.router, e2b.router, pages.router):
        app.include_router(router)

    @app.get("/health", include_in_schema=False)
    def health() -> dict[str, str]:
        """E2B's SDK asks this of a sandbox too. For one that has ended, the guard has answered."""
        try:
            state.store_of("local").check()
        except StoreError as error:
            log.warning("Not healthy: %s", error)  # anyone may ask, and its message names a place
            raise Failure(503, "The store cannot record a run. The server's log has the cause.") from None
        return {"status": "ok"}

    @app.get("/metrics", include_in_schema=False)
    async def metrics(store: CallersStore, request: Request) -> Response:
        others = await answers_of_others(state.siblings, state.siblings.all, request.scope)
        return Response(
            await asyncio.to_thread(state.part(Metrics).text, others), media_type=CONTENT_TYPE_LATEST
        )

    for kind in (Failure, WorkingsError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(Guard, state=state)
    app.add_middleware(Routing, state=state)
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        param = ".".join(map(str, first["loc"][1:]))[:200] or None
        message = f"{param or 'The body'}: {first['msg']}."
        if first["loc"][0] == "query" and is_page(request.scope["path"]):
            message = (
                f"This address has a “{param}” that the page cannot use. Follow a link to the page instead."
            )
        error = Failure(400, message, param=param)
    elif isinstance(error, HTTPException):
        error = Failure(error.status_code, f"{error.detail}: {request.method} {request.scope['path']:.200}")
    elif isinstance(error, ClientDisconnect):
        error = Failure(400, "The request was broken off.")
    return response_for(request.scope, failure_of(error))
