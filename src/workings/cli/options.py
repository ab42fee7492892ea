"""Flags that several commands share. A command takes a whole group as one parameter, through `grouped`."""

import contextlib
import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from workings.errors import NotFoundError

if TYPE_CHECKING:
    from workings.agent import Budget
    from workings.sandbox import Limits, Sandbox
    from workings.sandbox.sync import SandboxOptions
    from workings.settings import Settings
    from workings.store.workspaces import SavedWorkspace
    from workings.tools.toolbox import Toolbox

OwnerFlag = Annotated[
    str | None, typer.Option(metavar="NAME", help="Act for this key's name. Default: local.")
]


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer each field of a dataclass parameter as a flag, and hands the command the dataclass."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        p.name: p.annotation for p in parameters if dataclasses.is_dataclass(p.annotation)
    }
    flags = [p for p in parameters if p.name not in groups]
    flags += [p for group in groups.values() for p in inspect.signature(group).parameters.values()]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in dataclasses.fields(group)})
        command(**given)

    run.__annotations__ = {flag.name: flag.annotation for flag in flags}
    keywords = [flag.replace(kind=inspect.Parameter.KEYWORD_ONLY) for flag in flags]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    return run


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


@dataclass(frozen=True)
class JailFlags:
    timeout: Annotated[float | None, typer.Option(help="Wall seconds for each cell or command.")] = None
    memory_mb: Annotated[int | None, typer.Option(help="The sandbox's memory.")] = None
    disk_mb: Annotated[int | None, typer.Option(help="The sandbox's disk space.")] = None
    upload_mb: Annotated[int | None, typer.Option(help="The largest file that may go in.")] = None
    processes: Annotated[int | None, typer.Option(help="The sandbox's processes and threads.")] = None
    cpus: Annotated[int | None, typer.Option(help="The sandbox's processors.")] = None
    isolation: Annotated[
        str | None, typer.Option(help="namespaces, landlock, container or microvm. Default: auto.")
    ] = None
    python: Annotated[str | None, typer.Option(help="The Python environment that the code runs in.")] = None
    package: Annotated[
        list[str] | None, typer.Option(help="An extra package or wheel, from the setting allowed_packages.")
    ] = None
    network: Annotated[
        list[str] | None,
        typer.Option(metavar="HOST", help="A host that the code may reach. Repeat it for more."),
    ] = None

    tools: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Tools that the code may call: an mcpServers file.")
    ] = None

    @functools.cached_property
    def toolbox(self) -> "Toolbox | None":
        if not self.tools:
            return None
        from workings.tools.toolbox import Toolbox

        return Toolbox.from_file(self.tools)

    def limits(self) -> "Limits":
        from workings.sandbox import Limits

        return Limits(
            **_given(**{each.name: getattr(self, each.name, None) for each in dataclasses.fields(Limits)})
        )

    def options(self) -> "SandboxOptions":
        return {
            "limits": self.limits(),
            "isolation": self.isolation,
            "python": self.python,
            "packages": self.package or None,
            "network": self.network or None,
            "tools": self.toolbox,
        }


@dataclass(frozen=True)
class SandboxFlags(JailFlags):
    workspace: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Start with this workspace's files, and save them back."),
    ] = None

    @contextlib.contextmanager
    def open(self, *, title: str | None = None, settings: "Settings | None" = None) -> Iterator["Sandbox"]:
        """The sandbox, not yet started. With a title, it has a trace of its own."""
        from workings.sandbox import Sandbox

        options = self.options()
        saved = self._saved()
        options["workspace"], had_variables = (
            saved.name if saved else None,
            bool(saved and saved.has_variables),
        )
        options["trace"], options["_title"] = title is not None, title or ""
        options["_settings"] = settings
        box = Sandbox(**options)
        if self.workspace is not None:  # another run may make it meanwhile
            box.aio.engine.life.mirror.workspaces[self.workspace] = ()
        with contextlib.ExitStack() as closing:
            if tools := options["tools"]:
                closing.enter_context(tools)
            closing.push(box)
            try:
                yield box
            finally:
                if self.workspace is not None and box.aio.has_started:
                    box.save(self.workspace, variables=had_variables)

    def _saved(self) -> "SavedWorkspace | None":
        from workings.store import open_store

        with contextlib.suppress(NotFoundError):
            return None if self.workspace is None else open_store().workspaces.load(self.workspace)
        return None


@dataclass(frozen=True)
class BudgetFlags:
    max_steps: Annotated[int | None, typer.Option(help="Steps for one question.")] = None
    max_retries: Annotated[int | None, typer.Option(help="Further tries after failures in a row.")] = None
    max_tokens: Annotated[int | None, typer.Option(help="Tokens read and written for one question.")] = None
    max_cost: Annotated[float | None, typer.Option(help="US dollars for one question.")] = None
    max_seconds: Annotated[float | None, typer.Option(help="Wall seconds for one question.")] = None

    def budget(self) -> "Budget":
        from workings.agent import Budget

        return Budget(**_given(**{name.removeprefix("max_"): value for name, value in vars(self).items()}))


@dataclass(frozen=True)
class AgentFlags:
    model: Annotated[
        str | None,
        typer.Option(help="local (the default), local:REPO or PATH, PROVIDER:NAME, or NAME@URL."),
    ] = None
    local_only: Annotated[bool, typer.Option("--local-only", help="Refuse hosted models.")] = False
    out: Annotated[
        Path | None, typer.Option(help="Where charts and files go. Default: a new folder in ./workings-out.")
    ] = None
    instructions: Annotated[str | None, typer.Option(help="Standing instructions for the model.")] = None
    read: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Overrule a guess about the files, such as day_first=true."),
    ] = None
    tag: Annotated[list[str] | None, typer.Option(help="A tag for the trace. Repeat it for more.")] = None
    conversation: Annotated[
        str | None,
        typer.Option("--continue", metavar="ID", help="Go on with a stored conversation: its id, or last."),
    ] = None
    tool_mode: Annotated[str, typer.Option(help="With --tools: code, or direct for one call a turn.")] = (
        "code"
    )
    audit_feedback: Annotated[
        bool, typer.Option(help="Send an answer with unbacked figures back to the model once.")
    ] = True
