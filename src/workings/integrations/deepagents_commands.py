"""A shell command, and its result as deepagents reads it."""

from collections.abc import Mapping

from deepagents.backends.protocol import ExecuteResponse

from workings.errors import InputError
from workings.sandbox.core import MAX_COMMAND_BYTES, AsyncSandbox
from workings.sandbox.paths import temporary_name
from workings.text import well_formed

_NOT_RUN, _TIMED_OUT = 126, 124  # as a shell and `timeout` report them


async def run_command(
    box: AsyncSandbox, command: str, timeout: float | None = None, env: Mapping[str, str] | None = None
) -> ExecuteResponse:
    try:
        if len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
            name = temporary_name()
            await box.write(name, f"rm {name}\n{command}")
            command = f". ./{name}"
        # The model chooses the timeout, so it can only tighten the sandbox's.
        cell = await box.shell(
            command, timeout=min(timeout, box.limits.timeout) if timeout else None, env=env
        )
    except (InputError, OSError) as error:
        return ExecuteResponse(well_formed(str(error)), _NOT_RUN)
    if not cell.state_kept:
        box.engine.life.report_loss()  # for the next Python cell to tell
    parts = [cell.stdout, cell.stderr]
    if cell.error and cell.error.name != "CommandError":  # the exit code says that one
        parts.append(cell.error.message)
    output = ""
    for part in filter(None, parts):
        output += part if not output or output.endswith("\n") else f"\n{part}"
    exit_code = _TIMED_OUT if cell.status == "timeout" else cell.exit_code
    return ExecuteResponse(well_formed(output), exit_code, truncated=cell.dropped_bytes > 0)
