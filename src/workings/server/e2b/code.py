"""Runs code, and keeps the contexts that it runs in."""

import asyncio
import base64
import contextlib
import json
import secrets
import stat
import time
from collections.abc import AsyncIterator, Iterator
from typing import Any

from fastapi import APIRouter, Request
from pydantic import BaseModel
from starlette.responses import StreamingResponse

from workings.errors import InputError, LimitError
from workings.sandbox import Cell
from workings.sandbox.core import MAX_CODE_BYTES, MAX_COMMAND_BYTES
from workings.server.e2b.fields import Environment, Word, not_supported
from workings.server.e2b.sessions import HOME, Addressed, Context, E2BSession
from workings.server.failures import Failure, failure_of

router = APIRouter()

Event = dict[str, Any]
_MAX_CODE_BYTES = {"python": MAX_CODE_BYTES, "bash": MAX_COMMAND_BYTES}
_MAX_CONTEXTS = 100
_IMAGES = {"image/png": "png", "image/jpeg": "jpeg"}
_FORMS = {"json": dict | list, "data": dict, "html": str, "markdown": str, "latex": str}


class Execution(BaseModel):
    code: str
    context_id: str | None = None
    language: str | None = None
    env_vars: Environment | None = None


class NewContext(BaseModel):
    language: str | None = None
    cwd: Word | None = None


@router.post("/execute")
async def execute(wanted: Execution, session: Addressed, request: Request) -> StreamingResponse:
    if wanted.context_id:
        context = _context(session, wanted.context_id)
    else:
        language = _language(wanted.language)
        context = session.contexts.setdefault(language, Context(language))
    _check(wanted.code, context.language)
    events: asyncio.Queue[Event | None] = asyncio.Queue()

    def on_output(stream: str, text: str) -> None:
        events.put_nowait({"type": stream, "text": text, "timestamp": time.time_ns()})

    variables = wanted.env_vars or {}
    if context.language == "python":
        work = session.run_python(context, wanted.code, variables, on_output)
    else:
        argv = ["bash", "-c", wanted.code]
        work = session.run_program(argv, session.inside(context.cwd), variables, on_output)
    context.executions += 1
    events.put_nowait({"type": "number_of_executions", "execution_count": context.executions})
    context.running.add(running := session.spawn(work))
    watching = asyncio.create_task(_interrupt_on_disconnect(request, running))

    def finish(task: asyncio.Task[Cell]) -> None:
        context.running.discard(task)
        watching.cancel()
        events.put_nowait(None)

    running.add_done_callback(finish)

    async def lines() -> AsyncIterator[str]:
        # As ASCII: the client also splits lines at U+2028 and its like.
        while event := await events.get():
            yield json.dumps(event) + "\n"
        yield await asyncio.to_thread(lambda: "".join(json.dumps(each) + "\n" for each in _ending(running)))

    return StreamingResponse(lines(), media_type="application/x-ndjson")


async def _interrupt_on_disconnect(request: Request, running: asyncio.Task[Cell]) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    running.cancel()


def _check(code: str, language: str) -> None:
    try:
        size = len(code.encode())
    except UnicodeEncodeError:
        raise InputError("The code is not valid Unicode.") from None
    if size > (most := _MAX_CODE_BYTES[language]):
        raise LimitError(f"The code may have {most:,} bytes, not {size:,}. Put the data in a file.")
    if language == "bash" and "\0" in code:
        raise InputError("A command cannot contain a NUL character.")


def _ending(running: asyncio.Task[Cell]) -> Iterator[Event]:
    if running.cancelled():
        yield _error("SandboxError", "The code was stopped, because its sandbox or its context ended.")
        return
    if isinstance(error := running.exception(), Exception):
        yield _error("SandboxError", str(failure_of(error)))
        return
    cell = running.result()
    for result in _results(cell):
        yield {"type": "result", **result}
    if cell.error:
        yield _error(cell.error.name, cell.error.message, cell.error.traceback)


def _error(name: str, value: str, traceback: str = "") -> Event:
    return {"type": "error", "name": name, "value": value, "traceback": traceback}


def _results(cell: Cell) -> list[Event]:
    results: list[Event] = []
    given, charts = (_mapping(_mapping(cell.data).get(name)) for name in ("forms", "charts"))
    for shown in cell.artifacts:
        if shown.kind == "file":
            continue
        if shown.kind == "table":
            results.append({"extra": {"text/csv": shown.read().decode(errors="replace")}})
        elif shown.kind == "chart":
            with contextlib.suppress(ValueError, RecursionError):
                results.append({"extra": {"application/vnd.plotly.v1+json": json.loads(shown.read())}})
        elif shown.media_type == "image/svg+xml":
            # A figure's SVG follows its PNG.
            results += [] if shown.kind == "figure" and results else [{}]
            results[-1]["svg"] = shown.read().decode(errors="replace")
        else:
            encoded, form = base64.b64encode(shown.read()).decode(), _IMAGES.get(shown.media_type)
            results.append({form: encoded} if form else {"extra": {shown.media_type: encoded}})
            if shown.kind == "figure" and (chart := _mapping(charts.get(shown.sha256))):
                results[-1]["chart"] = chart
    if cell.value is not None:
        forms = {name: given[name] for name, kind in _FORMS.items() if isinstance(given.get(name), kind)}
        if "data" in forms and results and "text/csv" in results[-1].get("extra", ()):
            forms |= results.pop()
        results.append({"text": cell.value, "is_main_result": True, **forms})
    return results


def _mapping(sent: object) -> dict[str, Any]:
    """The sandbox's code can make its kernel send anything."""
    return sent if isinstance(sent, dict) else {}


@router.post("/contexts")
async def create_context(wanted: NewContext, session: Addressed) -> dict[str, str]:
    context = Context(_language(wanted.language), wanted.cwd or HOME)
    await require_folder(session, context.cwd)
    if len(session.contexts) >= _MAX_CONTEXTS:
        raise LimitError(f"A sandbox may have {_MAX_CONTEXTS} contexts. Remove one first.")
    session.contexts[name := secrets.token_hex(16)] = context
    return _described(name, context)


@router.get("/contexts")
async def list_contexts(session: Addressed) -> list[dict[str, str]]:
    return [_described(name, context) for name, context in session.contexts.items()]


@router.post("/contexts/{name}/restart", status_code=204)
async def restart_context(name: str, session: Addressed) -> None:
    old = _withdraw(session, name)
    session.contexts[name] = Context(old.language, old.cwd)


@router.delete("/contexts/{name}", status_code=204)
async def remove_context(name: str, session: Addressed) -> None:
    _withdraw(session, name)


async def require_folder(session: E2BSession, path: str) -> str:
    """Its path inside the sandbox."""
    folder = session.inside(path)
    with contextlib.suppress(OSError):
        if folder == session.box.workdir or stat.S_ISDIR(
            (await session.box.paths.stat(folder)).mode & 0xFFFF
        ):
            return folder
    raise InputError(f"The cwd {path!r} is not a folder in the sandbox.")


def _withdraw(session: E2BSession, name: str) -> Context:
    for task in _context(session, name).running:
        task.cancel()
    return session.contexts.pop(name)


def _context(session: E2BSession, name: str) -> Context:
    if name not in session.contexts:
        raise Failure(404, f"The context {name!r:.100} was not found.")
    return session.contexts[name]


def _language(name: str | None) -> str:
    if (language := (name or "python").lower()) not in _MAX_CODE_BYTES:
        raise not_supported(f"the language {name!r:.50}", "It runs python and bash.")
    return language


def _described(name: str, context: Context) -> dict[str, str]:
    return {"id": name, "language": context.language, "cwd": context.cwd}
