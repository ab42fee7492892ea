"""The tools of an MCP server."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from workings.errors import ConfigError
from workings.extras import require_modules
from workings.tools.credentials import hide_variable, secret_headers
from workings.tools.encoding import with_base64
from workings.tools.tool import OutcomeUnknown, Schema, Tool, ToolFailed
from workings.tools.web import checked_url, reason, shown_url, was_never_sent

if TYPE_CHECKING:
    from workings.tools.mcp_connection import Connection

START_SECONDS = 60.0
"""Long enough for npx or uvx to install a server."""


class McpSource:
    def __init__(
        self,
        name: str,
        *,
        command: str | os.PathLike[str] | None = None,
        args: Sequence[str | os.PathLike[str]] = (),
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        url: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.name = name
        self._title = title = f"The MCP server {name!r}"
        if bool(command) == bool(url):
            raise ConfigError(f"{title} needs either a command or a url.")
        if url and (args or env or cwd):
            raise ConfigError(f"{title} has a url, so it takes headers, not args, env or cwd.")
        if command and headers:
            raise ConfigError(f"{title} has a command, so it takes env, not headers.")
        if isinstance(args, str) or not all(isinstance(arg, str | os.PathLike) for arg in args):
            raise ConfigError(f"{title}: args must be a list of text.")
        self.command = os.fspath(command) if command else None
        self.args = [os.fspath(arg) for arg in args]
        self.env = dict(env or {})
        self.cwd = os.fspath(cwd) if cwd else None
        self.url = checked_url(url, f"{title}: url") if url else None
        self.headers = secret_headers(headers, title)
        for variable, value in self.env.items():
            if not isinstance(value, str):
                raise ConfigError(f"{title}: env.{variable} must be text.")
            hide_variable(variable, value)
        self._connection: Connection | None = None
        self._retiring: set[asyncio.Task[None]] = set()
        self._closed = False

    async def open(self) -> Sequence[Tool]:
        require_modules("tools", self._title, "mcp")
        from workings.tools.mcp_results import plain_schema

        self._closed = False
        try:
            connection = await self._connected()
        except ToolFailed as error:
            raise ConfigError(str(error)) from None
        except asyncio.CancelledError:
            await self.close()
            raise
        return [
            Tool(
                name=tool.name,
                description=tool.description or tool.title or "",
                input_schema=tool.input_schema,
                output_schema=plain_schema(tool.output_schema),
                read_only=bool(tool.annotations and tool.annotations.read_only_hint),
                source=self.name,
                call=partial(self._call, tool.name, tool.output_schema),
            )
            for tool in connection.tools
        ]

    async def close(self) -> None:
        self._closed = True
        self._retire()
        if self._retiring:
            await asyncio.wait(self._retiring)

    async def _call(self, name: str, schema: Schema | None, arguments: dict[str, Any]) -> Any:
        from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

        from workings.tools.mcp_results import plain_value

        for _ in range(2):
            connection = await self._connected()
            try:
                result = await connection.client.call_tool(name, with_base64(arguments))
            except SessionNotFoundError:
                # The server was restarted and turned the call away unread.
                connection.ended = True
                continue
            except MCPError as error:
                cause = error.__cause__
                if was_never_sent(cause):
                    raise ToolFailed(f"{self._title} cannot be reached: {reason(cause or error)}") from None
                if cause is None and not isinstance(error, ConnectionClosedError):
                    raise ToolFailed(error.message) from None
                words = await connection.last_words()
                raise OutcomeUnknown(
                    f"{self._title} broke off before it answered: {reason(cause or error)}.{words}"
                ) from None
            except Exception as error:
                raise OutcomeUnknown(f"{self._title} gave no usable answer: {reason(error)}") from None
            return plain_value(result, schema)
        raise ToolFailed(f"{self._title} keeps forgetting its session.")

    async def _connected(self) -> "Connection":
        from mcp import StdioServerParameters

        from workings.tools.mcp_connection import Connection, Endpoint, StartFailed

        if self._closed:
            raise ToolFailed(f"{self._title} is closed.")
        if self._connection is None or self._connection.ended:
            self._retire()
            target = (
                StdioServerParameters(command=self.command, args=self.args, env=self.env, cwd=self.cwd)
                if self.command
                else Endpoint(self.url or "", self.headers)
            )
            self._connection = Connection(target, START_SECONDS)
        connection = self._connection
        try:
            await connection.started()
        except StartFailed as error:
            what = (
                f"at {shown_url(self.url)} cannot be used" if self.url else f"({self.command}) did not start"
            )
            raise ToolFailed(f"{self._title} {what}: {error}") from None
        return connection

    def _retire(self) -> None:
        if self._connection:
            task = asyncio.create_task(self._connection.close())
            self._retiring.add(task)
            task.add_done_callback(self._retiring.discard)
            self._connection = None
