"""What the adapters share: a command with variables of its own, and a cell as a model reads it."""

from workings.errors import InputError
from workings.sandbox.core import AsyncSandbox
from workings.sandbox.records import Cell
from workings.sandbox.sync import Sandbox
from workings.text import cut

_MAX_CHARACTERS = 30_000


def awaitable(box: Sandbox | AsyncSandbox) -> AsyncSandbox:
    if not isinstance(box, Sandbox | AsyncSandbox):
        raise InputError(f"Pass a Sandbox or an AsyncSandbox, not {type(box).__name__}.")
    return box.aio if isinstance(box, Sandbox) else box


def clipped(text: str) -> str:
    """The start and the end, so that one result cannot fill a model's context."""
    return cut(text, _MAX_CHARACTERS)


def report(cell: Cell, *, with_displayed: bool = False) -> str:
    """`with_displayed` is for an adapter that hands charts and tables on."""
    lines = [cell.output]
    if files := [artifact.name for artifact in cell.artifacts if artifact.kind == "file"]:
        lines.append(f"Files written: {', '.join(files)}")
    if with_displayed and (shown := [each.name for each in cell.artifacts if each.kind != "file"]):
        lines.append(f"Displayed: {', '.join(shown)}")
    if not cell.state_kept:
        lines.append("Python was started again: earlier variables are gone, and files are kept.")
    return clipped("\n".join(filter(None, lines))) or "(no output)"
