"""`Sandbox`: `AsyncSandbox` for code that does not await."""

import functools
import os
from collections.abc import Callable, Coroutine, Sequence
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypedDict, TypeVar, Unpack

from workings.isolation.backend import SandboxInfo
from workings.isolation.limits import Limits
from workings.sandbox.background import run_sync
from workings.sandbox.core import AsyncSandbox
from workings.sandbox.network.policy import Service
from workings.settings import Settings

if TYPE_CHECKING:
    from workings.store import Store
    from workings.tools.toolbox import Toolbox

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[AsyncSandbox, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Sandbox", P], T]:
    @functools.wraps(method)
    def call(self: "Sandbox", /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return run_sync(method(self.aio, *arguments, **keywords))

    return call


class SandboxOptions(TypedDict, total=False):
    limits: Limits | None
    isolation: str | None
    python: str | os.PathLike[str] | None
    packages: Sequence[str] | None
    network: Sequence[str | Service] | None
    workspace: str | None
    tools: "Toolbox | None"
    trace: bool
    _id: str | None
    _title: str
    _store: "Store | None"
    _settings: Settings | None


class Sandbox:
    """A confined Python with a working folder. It takes the same options as `AsyncSandbox`."""

    def __init__(self, *, _around: AsyncSandbox | None = None, **options: Unpack[SandboxOptions]) -> None:
        self.aio = _around or AsyncSandbox(**options)
        """The same sandbox, to be awaited."""
        self.id, self.limits, self.trace_id = self.aio.id, self.aio.limits, self.aio.trace_id
        self.network = self.aio.network

    start = _blocking(AsyncSandbox.start)
    close = _blocking(AsyncSandbox.close)
    run = _blocking(AsyncSandbox.run)
    shell = _blocking(AsyncSandbox.shell)
    write = _blocking(AsyncSandbox.write)
    upload = _blocking(AsyncSandbox.upload)
    read = _blocking(AsyncSandbox.read)
    files = _blocking(AsyncSandbox.files)
    save = _blocking(AsyncSandbox.save)

    def fork(self) -> "Sandbox":
        """A started sandbox with the same options, files and variables. Processes are not copied."""
        return Sandbox(_around=run_sync(self.aio.fork()))

    @property
    def missing_variables(self) -> tuple[str, ...]:
        if not self.aio.has_started:
            self.start()
        return self.aio.missing_variables

    @property
    def workdir(self) -> str:
        if not self.aio.has_started:
            self.start()
        return self.aio.workdir

    @property
    def info(self) -> SandboxInfo:
        if not self.aio.has_started:
            self.start()
        return self.aio.info

    def __enter__(self) -> Self:
        run_sync(self.aio.__aenter__())
        return self

    def __exit__(self, kind: object, error: BaseException | None, frames: object) -> None:
        run_sync(self.aio.__aexit__(kind, error, frames))
