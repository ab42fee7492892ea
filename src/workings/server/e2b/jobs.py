"""The work that this API gives a sandbox beyond what `AsyncSandbox` offers in public.

Environment variables travel beside the code and not in it, so that the trace does not record them.
"""

import shlex
from typing import Any

from pydantic import BaseModel, ValidationError

from workings.errors import LimitError, SandboxError
from workings.sandbox import Cell, names
from workings.sandbox.background import in_background
from workings.sandbox.capture import OnOutput
from workings.sandbox.snapshots import Snapshot
from workings.server.e2b.sessions import LONGEST_LIFE, Context, Session
from workings.server.failures import Failure

Entry = tuple[str, int, int, int, str | None]
"""Path, mode, size, the time of its last change in seconds, and a link's target."""

_AS_COMMANDS = {"make": ("mkdir", "-p"), "move": ("mv", "-T"), "remove": ("rm", "-rf")}
_STATE_LOST = "[Python was restarted. Variables are lost; files are kept.]\n"
_STATUSES = {"ENOENT": 404, "ENOSPC": 507, "make EEXIST": 409, "stat ENOTDIR": 404}


class _Outcome(BaseModel):
    entries: list[Entry] = []
    errno: str | None = None
    reason: str = ""


async def run_python(
    session: Session, context: Context, code: str, variables: dict[str, str], on_output: OnOutput
) -> Cell:
    box = session.box
    wanted = {
        "name": context.namespace,
        "alive": [each.namespace for each in session.contexts.values()],
        "folder": session.inside(context.cwd),
        "workdir": box.workdir,
        "lasting": session.variables,
        "passing": variables,
    }
    job = box._job(box._python() | {"context": wanted}, code.encode(), LONGEST_LIFE, on_output)
    cell = await box._submit(job, "python", code, {})
    if session.lost_variables or not (cell.state_kept or cell.error):
        on_output("stderr", _STATE_LOST)
    session.lost_variables = False
    return cell


async def run_program(
    session: Session,
    argv: list[str],
    folder: str,
    variables: dict[str, str],
    on_output: OnOutput,
    timeout: float = LONGEST_LIFE,
) -> Cell:
    box = session.box
    is_line = len(argv) == 3 and argv[:2] == ["bash", "-c"]
    line = argv[2] if is_line else shlex.join(argv)
    line = line if folder == box.workdir else f"cd {shlex.quote(folder)}\n{line}"
    message = {"type": "shell", "argv": argv, "folder": folder, "variables": session.variables | variables}
    cell = await box._submit(box._job(message, b"", timeout, on_output), "shell", line, {})
    session.lost_variables |= not cell.state_kept
    return cell


async def on_files(
    session: Session, operation: str, path: str, *more: Any, record: bool = True
) -> list[Entry]:
    """One of the operations of `guest/entries.py`. A change is recorded as the command that does the same."""
    box = session.box
    job = box._job({"type": "shell", "entries": [operation, path, *more]}, b"", None, None)
    if record and operation in _AS_COMMANDS:
        cell = await box._submit(job, "shell", shlex.join([*_AS_COMMANDS[operation], path, *more]), {})
    else:
        cell = await in_background(box._run_in_turn(job))
    session.lost_variables |= not cell.state_kept
    if cell.dropped_bytes:
        raise LimitError("The listing is too long. List a smaller folder, or to a smaller depth.")
    try:
        outcome = _Outcome.model_validate_json(cell.stdout)
    except ValidationError:
        raise SandboxError(
            f"The sandbox could not {operation} it. {cell.error.message if cell.error else ''}"
        ) from None
    if outcome.errno is not None:
        status = _STATUSES.get(f"{operation} {outcome.errno}") or _STATUSES.get(outcome.errno)
        raise Failure(status or 400, f"{outcome.reason}: {session.outside(path)}")
    return outcome.entries


async def pull(session: Session, path: str) -> Snapshot:
    """A file of the working folder as it is now, without holding it in memory."""
    return await in_background(session.box._life.pull(names.relative_name(path, session.box.workdir)))
