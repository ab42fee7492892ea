"""`workings mcp`."""

from typing import Annotated

import typer

from workings.cli.options import SandboxFlags, grouped
from workings.extras import needing_extra


@grouped
def mcp(
    files: Annotated[
        list[str] | None, typer.Argument(metavar="FILE", help="Files or folders to start with.")
    ] = None,
    *,
    sandbox: SandboxFlags,
) -> None:
    """Serve a sandbox to an MCP client, over standard input and output."""
    import asyncio

    from workings.sandbox.inputs import find_inputs, put_in
    from workings.settings import load_settings

    inputs = find_inputs(files or (), sandbox.limits(), load_settings(isolation=sandbox.isolation))
    with needing_extra("tools", "`workings mcp`"):
        from workings.server.mcp import Wire, serve
    wire = Wire()
    with sandbox.open(title="mcp") as box:
        put_in(inputs, box)
        asyncio.run(serve(box.aio, sandbox.toolbox, wire))
