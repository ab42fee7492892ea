"""The way that every call takes: validate, look in the journal, apply the rules, call, conceal, record."""

import asyncio
import functools
import inspect
import json
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from workings.errors import WorkingsError
from workings.store import Store
from workings.tools.catalog import Catalog
from workings.tools.handles import Handles, described
from workings.tools.journal import Entry, Journal, key_of
from workings.tools.loop import call_users
from workings.tools.records import CallStatus, Refused, ToolCall
from workings.tools.rules import Guard
from workings.tools.tool import Binary, OutcomeUnknown, Tool, ToolFailed
from workings.tools.toolbox import Toolbox
from workings.trace import keys
from workings.trace.recorder import LiveSpan
from workings.trace.redaction import Redactor, current_redactor

_MOST_CALLS = 100_000
_RESULT_BYTES = 24 << 20
_RECORDED_CHARACTERS = 100_000
_GRACE_SECONDS = 5
_KEPT_DAYS = 30
_expired: set[object] = set()
_STOPS = {
    "waiting": "{} needs a person's approval.",
    "unknown": "{} was sent and never answered, so a person must decide whether to send it again.",
}

Note = Callable[[ToolCall], None]
"""Sets what the cell will tell of a call."""


class Stopped(Exception):
    """A person must decide. The program cannot catch its way past this: no later call of the cell is made."""


class Gateway:
    """One sandbox's way to its tools. Its variables outlast a cell, so what it has read and may do does too."""

    def __init__(self, tools: Toolbox, store: Store) -> None:
        self.tools, self.store = tools, store
        self.guard = Guard(tools._rules, tools._catalog)
        self.handles = Handles(store)
        self.slots = asyncio.Semaphore(tools._concurrency)
        self.asking = asyncio.Lock()
        self.under_way: set[asyncio.Task[Any]] = set()
        self._unstored: dict[str, str] = {}
        if (store.settings.home, store.owner) not in _expired:  # once a process
            _expired.add((store.settings.home, store.owner))
            days = store.settings.retention_days or _KEPT_DAYS
            store.journals.forget_before(time.time_ns() - int(days * 86_400e9))

    async def begin(
        self, cell_id: str, journal: str | None, decisions: Mapping[str, bool], span: LiveSpan | None
    ) -> "Program":
        catalog = await self.tools._ready()
        self.store.journals.add_cell(cell_id, journal or cell_id, span.trace_id if span else None)
        opened = Journal(self.store, journal or cell_id, self._unstored, is_new=journal is None)
        for entry in opened.earlier:
            self.guard.note(entry.id, entry.tool)
        return Program(self, catalog, opened, decisions, span)


class Program:
    """The calls of one cell."""

    def __init__(
        self,
        gateway: Gateway,
        catalog: Catalog,
        journal: Journal,
        decisions: Mapping[str, bool],
        span: LiveSpan | None,
    ) -> None:
        self.catalog, self.journal, self.handles = catalog, journal, gateway.handles
        self._gateway, self._decisions, self._span = gateway, decisions, span
        self._vault = gateway.tools._vault
        self._calls: list[ToolCall | None] = []
        self._occurrences: Counter[str] = Counter()
        self._writes: set[asyncio.Task[Any]] = set()
        self._stop: str | None = None
        self._asked_seconds = 0.0
        self._asking_since: float | None = None

    @property
    def asked_seconds(self) -> float:
        """Spent waiting for a person, which no limit on time counts."""
        return self._asked_seconds + (time.monotonic() - self._asking_since if self._asking_since else 0)

    async def call(self, name: str, arguments: dict[str, Any], line: int | None = None) -> str:
        """The result as JSON. Raises `Refused` or `Stopped`."""
        if len(self._calls) >= _MOST_CALLS:
            raise Refused("denied", f"A cell may make {_MOST_CALLS:,} calls.")
        tool = self.catalog.get(name)
        arguments = self.handles.resolved(arguments)
        shown = described(arguments)
        key = key_of(tool, shown)
        self._occurrences[key] += 1
        asked = ToolCall(
            id=f"{key[:16]}-{self._occurrences[key]}",
            tool=tool.name,
            arguments=shown,
            status="failed",
            read_only=tool.read_only,
        )
        self._calls.append(None)
        note = functools.partial(self._calls.__setitem__, len(self._calls) - 1)
        about = {keys.TOOL_NAME: tool.name, keys.TOOL_ARGUMENTS: shown, keys.TOOL_LINE: line}
        span = self._span.child(tool.name, "tool", about, brief=tool.read_only) if self._span else None
        try:
            reply = await self._replayed(asked, key, note, span) or await self._made(
                tool, arguments, asked, key, note
            )
        except BaseException as error:
            if isinstance(error, Refused):
                error.args = (self._known_secrets.redact(str(error)),)
                note(replace(asked, status="denied" if error.kind == "denied" else "failed"))
            if span:
                span.end(str(error) or "The cell ended first.")
            raise
        if span:
            cut = max(0, len(reply) - _RECORDED_CHARACTERS)
            span.set({keys.TOOL_RESULT: reply[:_RECORDED_CHARACTERS] if cut else json.loads(reply)})
            span.set({keys.DROPPED_BYTES: cut or None})
            span.end()
        return reply

    async def end(self) -> tuple[ToolCall, ...]:
        """Gives writes that are under way a moment. One that ends later still reaches the journal."""
        self._stop = self._stop or "The cell has ended."
        if self._writes:
            await asyncio.wait(self._writes, timeout=_GRACE_SECONDS)
        self.journal.flush()
        return tuple(filter(None, self._calls))

    @functools.cached_property
    def _known_secrets(self) -> Redactor:
        return current_redactor(known_only=True)

    async def _replayed(self, asked: ToolCall, key: str, note: Note, span: LiveSpan | None) -> str | None:
        if (entry := self.journal.take(key)) is None:
            return None
        asked = replace(asked, id=entry.id)
        if entry.state == "started":
            if await self._decided(replace(asked, status="unknown"), note):
                self.journal.save(entry, "failed")
                return None
            self.journal.save(entry, "finished", "null")
        if entry.read_only and not (entry.reply and self._vault.knows_all_in(entry.reply)):
            self.journal.save(entry, "used")
            return None
        note(replace(asked, status="finished", replayed=True))
        if span:
            span.set({keys.TOOL_REPLAYED: True})
        self.handles.adopt(entry.reply or "", self.journal.name)
        return entry.reply or "null"

    async def _made(
        self, tool: Tool, arguments: dict[str, Any], asked: ToolCall, key: str, note: Note
    ) -> str:
        gateway = self._gateway
        revealed = self._vault.reveal(tool, arguments)
        self.catalog.validate(tool, revealed, hold_secrets=revealed != arguments)
        if gateway.guard.must_ask(tool, asked.arguments):
            if not await self._decided(replace(asked, status="waiting"), note):
                raise Refused("denied", f"A person refused this call of {tool.name}.")
            gateway.guard.must_ask(tool, asked.arguments)  # others may have used up a budget meanwhile
        if self._stop:
            raise Stopped(self._stop)
        entry, origin = Entry(tool.name, key, tool.read_only), asked.id
        gateway.guard.note(entry.id, tool.name)
        asked = replace(asked, id=entry.id)
        async with gateway.slots:
            if self._stop:
                raise Stopped(self._stop)
            self.journal.begin(entry)
            sending = self._send(
                tool, revealed, entry, origin, lambda status: note(replace(asked, status=status))
            )
            if tool.read_only:
                return await sending
            note(replace(asked, status="unknown"))
            write = asyncio.ensure_future(sending)
            for tasks in (self._writes, gateway.under_way):
                tasks.add(write)
                write.add_done_callback(tasks.discard)
            write.add_done_callback(lambda done: done.cancelled() or done.exception())
            return await asyncio.shield(write)

    async def _send(
        self,
        tool: Tool,
        arguments: dict[str, Any],
        entry: Entry,
        origin: str,
        note: Callable[[CallStatus], None],
    ) -> str:
        def settle(status: CallStatus, reply: str | None = None) -> None:
            self.journal.save(entry, status, reply)
            note(status)

        seconds = self._gateway.tools._timeout
        try:
            async with asyncio.timeout(seconds):
                result = await tool.call(arguments)
        except Exception as error:
            cause = f"it gave no answer in {seconds:g} s" if isinstance(error, TimeoutError) else str(error)
            if tool.read_only or isinstance(error, ToolFailed):
                settle("failed")
                raise Refused("failed", f"{tool.name} failed: {cause}") from None
            known = isinstance(error, OutcomeUnknown | TimeoutError)
            cause = self._known_secrets.redact(cause if known else repr(error))
            self._stop = f"{_STOPS['unknown'].format(tool.name)} ({cause})"
            raise Stopped(self._stop) from None
        try:
            reply = self._encoded(tool, self._vault.conceal(tool, result, origin))
        except (ValueError, TypeError, RecursionError, WorkingsError) as error:
            settle(*(("failed", None) if tool.read_only else ("finished", "null")))
            raise Refused("failed", f"{tool.name} ran, but its result cannot be passed on: {error}") from None
        settle("finished", reply)
        return reply

    def _encoded(self, tool: Tool, result: Any) -> str:
        def handle(item: object) -> object:
            if not isinstance(item, Binary):
                raise TypeError(f"{type(item).__name__} is not JSON data")
            return self.handles.issue(item, self.journal.name)

        reply = json.dumps(result, default=handle)
        if len(reply) > _RESULT_BYTES:
            raise ValueError(f"it is larger than {_RESULT_BYTES >> 20} MB")
        if self._known_secrets.stretches(reply):
            return json.dumps(_scrubbed(json.loads(reply), self._known_secrets))
        self.catalog.observe(tool, result)
        return reply

    async def _decided(self, call: ToolCall, note: Note) -> bool:
        """Whether to make the call. With nobody to ask, the program stops."""
        if call.id in self._decisions:
            return self._decisions[call.id]
        note(call)
        tools, broken = self._gateway.tools, ""
        approve = tools._approve if call.status == "waiting" else tools._resend
        if approve is not None:
            async with self._gateway.asking:
                self._asking_since = time.monotonic()
                try:
                    is_async = inspect.iscoroutinefunction(approve)
                    return await call_users(lambda: approve(call), is_async=is_async) is True
                except Exception as error:  # a broken question is no answer
                    broken = f" Nobody could be asked: {type(error).__name__}: {error}"
                finally:
                    self._asked_seconds, self._asking_since = self.asked_seconds, None
        self._stop = _STOPS[call.status].format(call.tool) + broken
        raise Stopped(self._stop)


def _scrubbed(value: Any, redactor: Redactor) -> Any:
    if isinstance(value, dict):
        return {redactor.redact(key): _scrubbed(item, redactor) for key, item in value.items()}
    if isinstance(value, list):
        return [_scrubbed(item, redactor) for item in value]
    text = value if isinstance(value, str) else json.dumps(value)
    return value if (clean := redactor.redact(text)) == text else clean
