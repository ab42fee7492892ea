"""The one player: does a script again in a fresh sandbox."""

import contextlib
import shlex
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from workings.errors import InputError, NotFoundError
from workings.isolation.backend import SandboxInfo
from workings.records import Activity, Artifact, CellError, InputFile, Staging, Step
from workings.replay import edits
from workings.replay.paths import with_local_paths
from workings.replay.script import Restart, Script, local_name
from workings.sandbox import AsyncSandbox, Cell
from workings.sandbox.editor import LARGEST_BYTES
from workings.sandbox.profile import FileProfile, failure_of, profile_file
from workings.trace.recorder import LiveSpan


@dataclass
class Playback:
    """What came of it. Cells and profiles are filed under the id of the span that they repeat."""

    cells: dict[str, Cell] = field(default_factory=dict)
    profiles: dict[str, list[FileProfile]] = field(default_factory=dict)
    unchanged: dict[str, str] = field(default_factory=dict)
    """Why an input could not be perturbed, by its name."""
    errors: list[str] = field(default_factory=list)
    """Of the steps that had succeeded, and now fail."""
    files: list[Artifact] = field(default_factory=list)
    """The working folder at the end."""
    charts: list[Mapping[str, Any]] = field(default_factory=list)
    """Each figure that was shown or saved, as guest/checking/charts.py describes it, if that was asked for."""
    info: SandboxInfo | None = None

    @property
    def output(self) -> str:
        """What the steps that succeeded printed."""
        return "\n".join(cell.output for cell in self.cells.values() if cell.ok and cell.output)

    @property
    def made(self) -> list[Artifact]:
        """The charts and files, apart from files that were deleted again and charts that were half drawn."""
        left = {file.name for file in self.files}
        made = {
            item.name: item
            for cell in self.cells.values()
            for item in cell.artifacts
            if (item.name in left if item.kind == "file" else cell.ok)
        }
        return list(made.values())


@dataclass
class Player:
    box: AsyncSandbox
    """Not started, and empty. It is closed at the end."""
    span: LiveSpan | None = None
    """The current one, if the playing is to be recorded."""
    profiled: Collection[str] = ()
    """The stagings whose profile is wanted."""
    change: str | None = None
    """A round of perturbation."""
    describes_charts: bool = False
    on_step: Callable[[], None] = lambda: None
    keeps_tables: bool = False
    before_closing: Callable[[dict[str, Cell]], Awaitable[None]] | None = None

    def __post_init__(self) -> None:
        self._playback = Playback()
        self._staged: dict[str, InputFile] = {}
        self._chart_hooks: str | None = None

    async def play(self, script: Script) -> Playback:
        """Steps that failed are run too, since they may have set variables that later ones use."""
        killed = (item for item in script if isinstance(item, Step) and item.status == "memory")
        self.box.engine.keeps_variables = any(step.variables_kept for step in killed)
        async with self.box:
            self._playback.info = self.box.info
            await self._prepare()
            folder, local = "", script
            for index in range(len(script)):
                if folder != self.box.workdir:  # without a root of its own, each jail has another
                    local = with_local_paths(script, folder := self.box.workdir)
                match item := local[index]:
                    case InputFile():
                        await self._stage(item)
                    case Restart():
                        await self._restart()
                    case Step():
                        await self._step(item)
            if self.before_closing:
                await self.before_closing(self._playback.cells)
            await self._collect_charts()
            self._playback.files = await self.box.files()
        return self._playback

    async def _prepare(self) -> None:
        """For a new kernel."""
        for file in self._staged.values():
            if file.read_options:
                await self.box.call("tables.set_defaults", file.name, dict(file.read_options))
        if self.keeps_tables:
            await self.box.call("lineage.behind.start")
        if self.describes_charts:
            folder = (await self.box.call("checking.drawing.watch")).data
            self._chart_hooks = folder if isinstance(folder, str) else None

    async def _collect_charts(self) -> None:
        if self._chart_hooks:
            self._playback.charts += (await self.box.call("checking.drawing.collect")).data or []

    async def _restart(self) -> None:
        await self._collect_charts()
        with self._recorded(Staging(name="restart", variables_kept=False)):
            await self.box.files()  # what background processes wrote
            await self.box.engine.between_cells(lambda life: life.lose())
            await self.box.call("variables.clear")  # takes the news of the loss, which no step is to repeat
            await self._prepare()

    async def _stage(self, given: InputFile) -> None:
        if not given.is_stored:
            return
        with self._recorded(Staging(name=f"stage {given.name}")) as span:
            await self.box.upload(given)
            if span:
                span.add_artifact(given, "input")
            earlier, self._staged[given.name] = self._staged.get(given.name), given
            if given.read_options or (earlier and earlier.read_options):
                await self.box.call("tables.set_defaults", given.name, dict(given.read_options))
            if self.change:
                cell = await self.box.call("perturbing.perturb", given.name, self.change)
                if not cell.ok:
                    self._playback.unchanged[given.name] = failure_of(cell)
            if given.span_id and given.span_id in self.profiled:
                profile = await profile_file(self.box, given.name, given.read_options)
                self._playback.profiles.setdefault(given.span_id, []).append(profile)

    async def _step(self, step: Step) -> None:
        self.on_step()
        try:
            cell = await (self._edit(step) if step.language == "edit" else self._run(step))
        except InputError as error:
            cell = Cell(id="", status="error", error=CellError(type(error).__name__, str(error)))
        self._playback.cells[step.span_id] = cell
        if cell.error and not step.failed:
            self._playback.errors.append(str(cell.error))
        if not cell.state_kept:
            await self._prepare()

    async def _run(self, step: Step) -> Cell:
        if step.language == "sql":
            raise InputError("It ran on the agent's own database, which is not in the record.")
        if step.language == "python":
            return await self.box.run(step.code)
        hooks = self._chart_hooks and shlex.quote(self._chart_hooks)
        watched = f"export PYTHONPATH={hooks}${{PYTHONPATH:+:$PYTHONPATH}}\n" if hooks else ""
        return await self.box.shell(watched + step.code)

    async def _edit(self, step: Step) -> Cell:
        path = local_name(step.path)
        again = Step(step.code, kind="edit", name=step.name, command=step.command, path=step.path)
        with self._recorded(again) as span:
            if step.ok is False:  # it changed nothing, and its arguments are not in the record
                raise InputError(step.output or "The edit failed.")
            if any(file.name == path and file.size > LARGEST_BYTES for file in await self.box.files()):
                raise InputError(f"{path} is too large for the editor.")
            before = None
            with contextlib.suppress(NotFoundError):
                before = await self.box.read(path)
            if edits.changes_a_file(step):
                file = await self.box.write(path, edits.edited(step, before))
                if span:
                    span.add_artifact(file)
                return Cell(id="", status="ok", artifacts=(file,))
            if before is None:
                raise InputError(f"No such file: {path}.")
            return Cell(id="", status="ok", stdout=before.decode(errors="replace"))

    @contextlib.contextmanager
    def _recorded(self, activity: Activity) -> Iterator[LiveSpan | None]:
        with self.span.begin(activity) if self.span else contextlib.nullcontext() as span:
            yield span
