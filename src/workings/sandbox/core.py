"""`AsyncSandbox`: the public face. It checks what it is given, and hands the work to its engine."""

import asyncio
import os
import shlex
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO, Self, Unpack

from workings.errors import InputError, LimitError
from workings.isolation.backend import SandboxInfo
from workings.isolation.limits import MB, Limits
from workings.records import Artifact, RecordedRun
from workings.sandbox import names
from workings.sandbox.background import background, in_background
from workings.sandbox.capture import OnOutput
from workings.sandbox.engine import Engine
from workings.sandbox.lifetime import Lifetime
from workings.sandbox.mirror import artifact_of
from workings.sandbox.network.policy import Policy, Service
from workings.sandbox.records import Cell
from workings.sandbox.snapshots import Snapshot
from workings.sandbox.tool_access import Resuming
from workings.settings import Settings, load_settings
from workings.trace.codec import encode
from workings.trace.recorder import Recorder, current_span

if TYPE_CHECKING:
    from workings.sandbox.paths import Paths
    from workings.store import Store
    from workings.tools.toolbox import Toolbox

Source = str | os.PathLike[str] | Artifact | BinaryIO
MAX_CODE_BYTES = 8 * MB
MAX_COMMAND_BYTES = 120 * 1024


class AsyncSandbox:
    """A confined Python with a working folder. It starts on first use, and any event loop may use it.

    Inside a traced run its cells are recorded there. Otherwise they are recorded only with `trace=True`.
    """

    def __init__(
        self,
        *,
        limits: Limits | None = None,
        isolation: str | None = None,
        python: str | os.PathLike[str] | None = None,
        packages: Sequence[str] | None = None,
        network: Sequence[str | Service] | None = None,
        workspace: str | None = None,
        tools: "Toolbox | None" = None,
        trace: bool = False,
        _id: str | None = None,
        _title: str = "Sandbox",
        _store: "Store | None" = None,
        _settings: Settings | None = None,
    ) -> None:
        settings = _settings or load_settings(isolation=isolation, python=python, packages=packages)
        self.limits = limits or Limits()
        policy = Policy(settings.network if network is None else network)
        self._options: dict[str, Any] = {"limits": limits, "network": network, "trace": trace}
        self._options |= {"_title": _title, "_store": _store, "_settings": settings}
        self.engine = engine = Engine(settings, self.limits, policy, workspace, _store)
        """For this package's use."""
        self.id = engine.id = _id or engine.id
        self.network = engine.network
        """The allow-list, without its credentials."""
        self._life = engine.life
        weakref.finalize(self, _close_forgotten, self._life, os.getpid()).atexit = False
        if tools is not None:
            engine.tools.use(tools)
        if trace:
            from workings.store import open_store

            about = encode(RecordedRun(question=_title))
            recorder = Recorder(_store or open_store(settings))
            engine.root = recorder.start("sandbox", "sandbox", about, parent=current_span())

    @property
    def workdir(self) -> str:
        """Where the code finds its files. Known for sure once the sandbox has started."""
        return self._life.workdir

    @property
    def info(self) -> SandboxInfo:
        return self._life.info

    @property
    def has_started(self) -> bool:
        return self._life.has_started

    @property
    def trace_id(self) -> str | None:
        """Of a sandbox made with `trace=True`."""
        return self.engine.root.trace_id if self.engine.root else None

    @property
    def paths(self) -> "Paths":
        """Files and folders anywhere in the sandbox."""
        from workings.sandbox.paths import Paths

        return Paths(self)

    async def __aenter__(self) -> Self:
        try:
            await self.start()
        except BaseException as error:
            await self.engine.close(error)
            raise
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, frames: object) -> None:
        await self.engine.close(error)

    async def start(self) -> None:
        await in_background(self._life.start())

    async def close(self) -> None:
        await self.engine.close()

    async def run(
        self,
        code: str,
        *,
        timeout: float | None = None,
        on_output: OnOutput | None = None,
        **resuming: Unpack[Resuming],
    ) -> Cell:
        """Runs a Python cell. `on_output(stream, text)` gets its output as it comes.

        With tools, `resume` names an earlier cell whose finished calls are not to be made again. If that cell
        is suspended at a call and this is its code, it goes on from there.
        """
        job = self.engine.job("python", _encode(code, "cell", MAX_CODE_BYTES), timeout, on_output)
        return await self.engine.step(job, code, resuming)

    async def shell(
        self,
        command: str | Sequence[str],
        *,
        timeout: float | None = None,
        on_output: OnOutput | None = None,
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        **resuming: Unpack[Resuming],
    ) -> Cell:
        """Runs a command line, or a program with its arguments, in `cwd` or else the working folder.

        `env` adds variables. They travel beside the command, so a trace does not record them.
        """
        argv = None if isinstance(command, str) else [os.fspath(word) for word in command]
        line = command if isinstance(command, str) else shlex.join(argv or ())
        more: dict[str, Any] = {"variables": dict(env)} if env else {}
        if "\0" in line or (argv is not None and not (argv and argv[0])):
            raise InputError("A command must name a program, and cannot contain a NUL character.")
        for name, value in (env or {}).items():
            if not name or "=" in name or "\0" in name + value:
                raise InputError(f"{name!r:.80} cannot be set as an environment variable.")
        payload = _encode(line, "command", MAX_COMMAND_BYTES)
        if cwd is not None and cwd != self.workdir:
            more["folder"], line = cwd, f"cd {shlex.quote(cwd)}\n{line}"
        job = self.engine.job("shell", payload, timeout, on_output, argv=argv, **more)
        return await self.engine.step(job, line, resuming)

    async def call(self, function: str, /, *arguments: Any, **keywords: Any) -> Cell:
        """Runs one of the guest package's own functions, unrecorded. For this package's use."""
        return await self.engine.unrecorded(self.engine.function(function, *arguments, **keywords))

    async def write(self, name: str | os.PathLike[str], data: bytes | str) -> Artifact:
        """Puts a file in the working folder. Text is written as UTF-8."""
        if not isinstance(data, str | bytes | bytearray | memoryview):
            raise InputError(f"A file's content is bytes or text, not {type(data).__name__}.")
        name = names.relative_name(name, self.workdir)
        content = _encode(data, "text", None) if isinstance(data, str) else bytes(data)
        self._life.mirror.check_size(name, len(content))
        snapshot = (
            Snapshot.of(content) if len(content) < MB else await asyncio.to_thread(Snapshot.of, content)
        )
        return await self.engine.stage(artifact_of(name, snapshot))

    async def upload(self, source: Source, name: str | None = None) -> Artifact:
        """Streams a file of the host, an artifact or an open binary file into the working folder."""
        mirror = self._life.mirror
        if isinstance(source, Artifact):
            name = names.relative_name(name or source.name, self.workdir)
            mirror.check_size(name, source.size)
            if isinstance(source.opener, Snapshot):
                snapshot = source.opener
            else:
                with source.open() as content:
                    snapshot = await asyncio.to_thread(mirror.snapshot_of_stream, name, content)
        elif isinstance(source, str | os.PathLike):
            snapshot = await asyncio.to_thread(mirror.snapshot_of_path, source)
            name = names.relative_name(name or os.path.basename(source), self.workdir)
        elif name is None:
            raise InputError("An open file needs a name to be uploaded under.")
        else:
            name = names.relative_name(name, self.workdir)
            snapshot = await asyncio.to_thread(mirror.snapshot_of_stream, name, source)
        return await self.engine.stage(artifact_of(name, snapshot))

    async def read(self, name: str | os.PathLike[str]) -> bytes:
        return (await self.pull(name)).read()

    async def pull(self, name: str | os.PathLike[str]) -> Artifact:
        """A file of the working folder as it is now, without holding it in memory."""
        name = names.relative_name(name, self.workdir)
        return artifact_of(name, await in_background(self._life.pull(name)))

    async def files(self) -> list[Artifact]:
        """A snapshot of every file in the working folder. After `close`, as they last were."""
        return await in_background(self._life.files())

    async def save(self, name: str, *, variables: bool = False) -> tuple[str, ...]:
        """Stores the working folder's files, for `workspace=name` to reopen in any later process.

        With `variables` those too. Gives the names of any that cannot be saved, such as an open socket.
        """
        from workings.sandbox import saved

        files, kept = await self.engine.state(variables=variables)
        life = self._life
        await asyncio.to_thread(
            saved.save, life.open_store(), name, files, kept.file if kept else None, life.mirror
        )
        return kept.left_out if kept else ()

    async def fork(self) -> "AsyncSandbox":
        """A started sandbox with the same options, files and variables. Processes are not copied."""
        _, kept = await self.engine.state(variables=True)
        twin = AsyncSandbox(**self._options)
        twin.engine.life.mirror.take_files_of(self._life.mirror)
        twin.engine.life.dormant = kept.file if kept else None
        self.engine.tools.pass_on_to(twin.engine.tools)
        return await twin.__aenter__()

    @property
    def missing_variables(self) -> tuple[str, ...]:
        """The names that did not come back when it was last reopened, forked or woken."""
        return self._life.missing


def _encode(text: str, what: str, limit: int | None) -> bytes:
    if not isinstance(text, str):
        raise InputError(f"A {what} is text, not {type(text).__name__}.")
    try:
        encoded = text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"The {what} is not valid Unicode: character {error.start} is half of a pair."
        ) from None
    if limit is not None and len(encoded) > limit:
        raise LimitError(f"A {what} may have {limit:,} bytes, not {len(encoded):,}. Put the data in a file.")
    return encoded


def _close_forgotten(life: Lifetime, owner: int) -> None:
    if life.is_live and os.getpid() == owner:
        asyncio.run_coroutine_threadsafe(life.close(), background().loop)
