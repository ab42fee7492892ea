"""Runs an agent's recorded steps again, unrecorded, on files of our choosing."""

import contextlib
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from workings.errors import InputError, NotFoundError
from workings.grading.replay import edits
from workings.grading.replay.paths import with_local_paths
from workings.grading.replay.script import Action, actions_of
from workings.sandbox import Artifact, AsyncSandbox, Cell, CellError
from workings.sandbox.sync import SandboxOptions
from workings.trace import keys
from workings.trace.transcript import FileRecord

Script = Sequence[Action]

_STOPPED = ("timeout", "memory", "crashed")


@dataclass(frozen=True, kw_only=True)
class Played:
    output: str
    """What the steps that succeeded printed."""
    errors: Sequence[str] = ()
    """Of the steps that had succeeded, and now fail."""
    files: Mapping[str, FileRecord] = field(default_factory=dict)
    """Made or changed."""
    shown: Sequence[FileRecord] = ()
    charts: Sequence[Mapping[str, Any]] = ()
    """Each figure that was shown or saved, as guest/checking/charts.py describes it."""


def sandbox_like(options: SandboxOptions) -> AsyncSandbox:
    """With the libraries and the isolation of the agent's, and neither network nor tools."""
    return AsyncSandbox(**options | SandboxOptions(network=(), tools=None))


async def play(
    script: Script, inputs: Mapping[str, FileRecord], options: SandboxOptions, *, charts: bool
) -> Played:
    """Steps that failed are run too, since they may have set variables that later ones use."""
    output: list[str] = []
    errors: list[str] = []
    shown: list[FileRecord] = []
    drawn: list[Mapping[str, Any]] = []
    async with sandbox_like(options) as box:
        await upload(box, inputs)
        hooks = await _watch_charts(box) if charts else None
        for action in actions_of(with_local_paths(tuple(script), box.workdir)):
            if action.span.attributes.get(keys.STATUS) in _STOPPED:
                continue
            cell = await _perform(box, action, hooks)
            if cell.ok:
                output.append(cell.output)
                shown += [record_of(file) for file in cell.artifacts if file.kind != "file"]
            elif action.step.ok is not False and cell.error:
                errors.append(f"{cell.error.name}: {cell.error.message}")
            if hooks and not cell.state_kept:
                await _watch_charts(box)
        if hooks:
            drawn = (await box.call("checking.drawing.collect")).data or []
        files = await box.files()
    made = [file for file in files if file.name not in inputs or inputs[file.name].sha256 != file.sha256]
    return Played(
        output="\n".join(filter(None, output)),
        errors=errors,
        files={file.name: record_of(file) for file in made},
        shown=shown,
        charts=drawn,
    )


async def upload(box: AsyncSandbox, files: Mapping[str, FileRecord]) -> None:
    for name, file in files.items():
        if file.open is None:
            raise NotFoundError(f"The content of {name} was not stored.")
        with file.open() as content:
            await box.upload(content, name)


async def _watch_charts(box: AsyncSandbox) -> str | None:
    """Gives the folder that makes another Python describe its charts too. None without Matplotlib."""
    folder = (await box.call("checking.drawing.watch")).data
    return folder if isinstance(folder, str) else None


async def _perform(box: AsyncSandbox, action: Action, hooks: str | None) -> Cell:
    code = action.step.code
    try:
        if action.step.language == "edit":
            return await _edit(box, action)
        if action.step.language != "shell":
            return await box.run(code)
        if hooks:
            code = f"export PYTHONPATH={shlex.quote(hooks)}${{PYTHONPATH:+:$PYTHONPATH}}\n{code}"
        return await box.shell(code)
    except InputError as error:
        return Cell(id="", status="error", error=CellError(type(error).__name__, str(error)))


async def _edit(box: AsyncSandbox, action: Action) -> Cell:
    if action.step.ok is False:  # it changed nothing, and its arguments are not in the record
        return Cell(id="", status="error")
    before = None
    with contextlib.suppress(NotFoundError):
        before = await box.read(action.path)
    if edits.changes_a_file(action):
        await box.write(action.path, edits.edited(action, before))
        return Cell(id="", status="ok")
    if before is None:
        raise InputError(f"No such file: {action.path}.")
    return Cell(id="", status="ok", stdout=before[: box.limits.output_bytes].decode(errors="replace"))


def record_of(file: Artifact) -> FileRecord:
    return FileRecord(file.name, file.media_type, file.sha256, file.size, file.kind, file.open)
