"""A sandbox's tools: which journal each cell gets, and its calls as part of its result."""

import asyncio
import contextlib
import dataclasses
import hashlib
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypedDict

from workings.errors import ConfigError, InputError
from workings.sandbox.background import background, to_the_end
from workings.sandbox.execution import Job
from workings.sandbox.records import Cell, CellError
from workings.settings import Settings
from workings.tools.loop import callers_loop
from workings.tools.records import Refused, ToolCall
from workings.trace.recorder import current_span

if TYPE_CHECKING:
    from workings.store import Store
    from workings.tools.gateway import Gateway, Program
    from workings.tools.toolbox import Toolbox


class Resuming(TypedDict, total=False):
    resume: Cell | str | None
    """An earlier cell, or its id, also from another process."""
    journal: str | None
    """A name of your own for the same purpose. The first cell with it starts the journal."""
    decisions: Mapping[str, bool] | None
    """By a call's id: whether to make one that waits for approval, or to send one of unknown outcome again."""


_asked: ContextVar[Resuming | None] = ContextVar("workings_resuming", default=None)


class ToolAccess:
    def __init__(self, settings: Settings, tools: "Toolbox | None", store: "Store | None") -> None:
        self._store = store
        self.gateway: Gateway | None = None
        self.conversation: str | None = None
        """While an agent works: its journal, which carries a failed cell's calls over to the next."""
        self._settings = settings
        if tools is not None:
            self.use(tools)

    def use(self, tools: "Toolbox") -> None:
        from workings.store import open_store
        from workings.tools.gateway import Gateway
        from workings.tools.toolbox import Toolbox

        if not isinstance(tools, Toolbox):
            raise ConfigError(f"tools must be a Toolbox, not {tools!r:.80}.")
        if self.gateway and self.gateway.tools is not tools:
            raise ConfigError("This sandbox already has other tools.")
        self.gateway = self.gateway or Gateway(tools, self._store or open_store(self._settings))

    @contextlib.contextmanager
    def asking_for(self, resuming: Resuming) -> Iterator[None]:
        """Called where the user called, before the work moves to the sandboxes' loop."""
        if unknown := resuming.keys() - Resuming.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        if self.gateway is None and any(resuming.values()):
            raise InputError("Only a sandbox with tools has calls to resume.")
        if resuming.get("resume") and resuming.get("journal"):
            raise InputError("Pass resume or journal, not both.")
        if any(type(verdict) is not bool for verdict in (resuming.get("decisions") or {}).values()):
            raise InputError("A decision is True or False.")
        here = asyncio.get_running_loop()
        tokens = (
            _asked.set((_asked.get() or Resuming()) | resuming),
            callers_loop.set(None if here is background().loop else here),
        )
        try:
            yield
        finally:
            _asked.reset(tokens[0])
            callers_loop.reset(tokens[1])

    async def begin(self, cell_id: str) -> "Program":
        assert self.gateway
        asked = _asked.get() or {}
        journal = self.conversation
        if earlier := asked.get("resume"):
            journal = self.gateway.store.journals.of_cell(
                earlier.id if isinstance(earlier, Cell) else str(earlier)
            )
        elif name := asked.get("journal"):
            journal = f"named-{hashlib.sha256(ascii(name).encode()).hexdigest()[:32]}"
        return await self.gateway.begin(cell_id, journal, asked.get("decisions") or {}, current_span())

    async def call(
        self, tool: str, arguments: dict[str, Any]
    ) -> tuple[str, str | None, tuple[ToolCall, ...]]:
        """One call that no program makes: its result as JSON, its error, and its record."""
        from workings.tools.gateway import Stopped

        program, reply, error = await self.begin(os.urandom(12).hex()), "", None
        try:
            reply = await program.call(tool, arguments)
        except (Refused, Stopped) as refusal:
            error = str(refusal)
        finally:
            calls = await program.end()
        program.journal.move_on(succeeded=error is None)
        return reply, error, calls

    async def run(self, job: Job, run: Callable[[Job], Awaitable[Cell]]) -> Cell:
        if self.gateway is None or "function" in job.message:
            return await run(job)
        from workings.sandbox.tool_calls import Switchboard

        switchboard = Switchboard(program := await self.begin(job.id))
        try:
            cell = await run(dataclasses.replace(job, tools=switchboard))
        finally:
            await to_the_end(closing := asyncio.create_task(switchboard.close()))
        cell = dataclasses.replace(cell, calls=closing.result())
        if cell.ok and any(call.needs_decision for call in cell.calls):  # the program swallowed its stop
            error = CellError(
                "DecisionNeeded", "A call needs a person's decision, so later ones were not made."
            )
            cell = dataclasses.replace(cell, status="error", error=error)
        if program.journal.name == self.conversation:
            program.journal.move_on(succeeded=cell.ok)
        return cell
