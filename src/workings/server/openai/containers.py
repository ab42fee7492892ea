"""Containers: stored files, and a sandbox for as long as one is in use or there is room for it."""

import asyncio
import contextlib
import dataclasses
import functools
import time
from collections.abc import AsyncIterator, Sequence
from typing import IO, Any

from workings.errors import NotFoundError, WorkingsError
from workings.records import Artifact
from workings.records.artifact import VARIABLES_FILE
from workings.sandbox import AsyncSandbox, Limits, saved
from workings.sandbox.mirror import Mirror
from workings.sandbox.network.policy import Policy
from workings.sandbox.sync import SandboxOptions
from workings.server.failures import Failure
from workings.server.openai.attachments import Attachment, to_upload
from workings.server.openai.bodies import ContainerOptions, NewContainer
from workings.server.openai.container_files import Folder
from workings.server.openai.shelves import Shelves
from workings.server.openai.wire import Data, new_id
from workings.server.state import State
from workings.sessions import Session
from workings.store import Store
from workings.store.responses import AUTOMATIC, CONTAINER, CURRENT, VARIABLES
from workings.store.workspaces import SavedFile

_SECONDS_BETWEEN_LOOKS = 10


class Container:
    """One that is in use, or that has a sandbox."""

    def __init__(self, store: Store, shelf: Store, record: Data) -> None:
        self.store, self.shelf, self.id = store, shelf, record["id"]
        self.folder = Folder(shelf, self.id)
        self.is_automatic = shelf.resources.has(AUTOMATIC, self.id)
        self.is_fleeting = self.is_automatic and shelf is not store
        """No stored content says what it is for, so it is deleted when it expires."""
        self.expires = 0.0
        self.traces: set[str] = set()
        """If it is automatic, those whose files or variables its sandbox may have."""
        self.session: Session | None = None
        self.users = 0
        self.timer: asyncio.TimerHandle | None = None
        self.turn = asyncio.Lock()
        """Held for the whole of a response."""
        self.changing = asyncio.Lock()
        """Held while the sandbox and the stored files are brought into step."""

    @property
    def box(self) -> AsyncSandbox | None:
        return self.session.box if self.session and not self.session.has_ended else None

    async def add(self, name: str, content: IO[bytes], origin: str | None = None) -> Data:
        source: Any = content
        async with self.changing:
            assert self.box is not None
            with content:
                file = await self.box.upload(source, name)
            stored = await asyncio.to_thread(self.folder.match, [file], "user", whole=False, _origin=origin)
        if file.name not in stored:
            raise Failure(400, f"A container cannot keep a file named {name!r}.")
        return stored[file.name]

    async def attach(self, files: Sequence[Attachment]) -> list[str]:
        """Gives the ids of those that were put in."""
        wanted = to_upload(files, await asyncio.to_thread(self.folder.by_name) if files else {})
        return [(await self.add(file.name, file.content, file.origin))["id"] for file in wanted]

    async def remove(self, file_id: str) -> None:
        async with self.changing:
            kind, record = self.folder.find(file_id)
            if self.box and kind == CURRENT:
                cell = await self.box.shell(["rm", "-f", "--", f"{self.box.workdir}/{record['_name']}"])
                if not cell.ok:
                    raise Failure(409, f"The file could not be deleted: {cell.output:.200}")
            await asyncio.to_thread(self.shelf.resources.delete, kind, file_id)
            await asyncio.to_thread(self.shelf.deletion.erase_soon)

    async def store_variables(self, box: AsyncSandbox) -> None:
        """For its next sandbox. That of a server that is killed starts without them."""
        if self.shelf is not self.store or not box.engine.life.has_variables:
            return
        with contextlib.suppress(WorkingsError):  # the next response is told that they are gone
            if kept := await box.engine.between_cells(lambda life: life.save_variables()):
                await asyncio.to_thread(self._keep_variables, box.id, kept.file)

    def _keep_variables(self, sandbox_id: str, file: Artifact) -> None:
        resources = self.store.resources
        record = {"sandbox_id": sandbox_id, "sha256": file.sha256, "traces": sorted(self.traces)}
        self.store.blobs.keep(resources.holder(VARIABLES, self.id), file.sha256, file.open)
        resources.put(VARIABLES, self.id, record, blobs=[file.sha256])
        if self.store.traces.missing(self.traces) or not resources.has(CONTAINER, self.id):
            resources.delete(VARIABLES, self.id)

    async def store_files(self, trace_id: str) -> dict[str, Data]:
        async with self.changing:
            assert self.box is not None
            files, tie = await self.box.files(), trace_id if self.is_automatic else None
            return await asyncio.to_thread(self.folder.match, files, "assistant", whole=True, _trace=tie)


class Containers:
    def __init__(self, state: State) -> None:
        self._state, self._shelves = state, state.part(Shelves)
        self._live: dict[tuple[str, str], Container] = {}

    def create(self, store: Store, body: NewContainer, *, automatic: bool = False) -> Data:
        if body.skills:
            raise Failure(400, "This server has no skills.", param="skills")
        self.options_for(body)
        container_id, now = self._state.siblings.own(lambda: new_id("cntr_")), int(time.time())
        record = body.model_dump(exclude={"file_ids", "skills"}, exclude_none=True)
        record |= {"id": container_id, "object": "container", "status": "running"}
        record |= {"created_at": now, "last_active_at": now}
        shelf = self._shelves.for_new(store)
        with shelf.traces.transaction():
            shelf.resources.put(CONTAINER, container_id, record)
            if automatic:
                shelf.resources.put(AUTOMATIC, container_id, {})
        return record

    def options_for(self, wanted: ContainerOptions) -> SandboxOptions:
        """A request can only tighten what the server was started with."""
        config, options = self._state.config, SandboxOptions()
        if wanted.memory_limit:
            limits, memory_mb = config.sandbox.get("limits") or Limits(), int(wanted.memory_limit[:-1]) << 10
            options["limits"] = dataclasses.replace(limits, memory_mb=min(memory_mb, limits.memory_mb))
        if policy := wanted.network_policy:
            if policy.domain_secrets:
                message = "domain_secrets are not taken. Give credentials in the server's network settings."
                raise Failure(400, message, param="network_policy")
            own = config.sandbox.get("network")
            entries = config.settings.network if own is None else own
            offered = {host: entry for entry in entries for host in Policy([entry]).listed}
            domains = policy.allowed_domains if policy.type == "allowlist" else []
            if beyond := [domain for domain in domains if domain not in offered]:
                message = f"{beyond[0]!r:.100} is not on this server's network allow-list."
                raise Failure(400, message, param="network_policy")
            options["network"] = [offered[domain] for domain in dict.fromkeys(domains)]
        return options

    @contextlib.asynccontextmanager
    async def using(self, store: Store, container_id: str, *, start: bool = True) -> AsyncIterator[Container]:
        key = (store.owner, container_id)
        if key in self._live:
            await self._drop_deleted(self._live[key])
        shelf = self._shelves.holding(store, CONTAINER, container_id)
        record = shelf.resources.get(CONTAINER, container_id)
        shelf.resources.put(CONTAINER, container_id, record | {"last_active_at": int(time.time())})
        container = self._live.setdefault(key, Container(store, shelf, record))
        container.users += 1
        if container.timer:
            container.timer.cancel()
        if container.session:
            container.session.wake()
        try:
            async with container.changing:
                if start and container.box is None:
                    if container.session:  # it may be storing its variables
                        await container.session.end()
                    container.session = await self._restored(
                        container, ContainerOptions.model_validate(record)
                    )
            yield container
        finally:
            container.users -= 1
            if not container.users:
                self._rest(container, record["expires_after"]["minutes"] * 60)

    def _rest(self, container: Container, seconds: float) -> None:
        if container.session and container.box:
            container.session.rest(seconds)
        elif not container.is_fleeting:
            del self._live[container.store.owner, container.id]
            return
        container.expires = time.monotonic() + seconds
        self._look_later(container)

    def _look_later(self, container: Container) -> None:
        """Any process may delete a trace, and none tells this one."""
        if container.timer:
            container.timer.cancel()
        container.timer = asyncio.get_running_loop().call_later(
            _SECONDS_BETWEEN_LOOKS, lambda: self._state.jobs.spawn(self._look(container))
        )

    async def _look(self, container: Container) -> None:
        if container.users or self._live.get((container.store.owner, container.id)) is not container:
            return
        self._look_later(container)
        if time.monotonic() < container.expires:
            await self._drop_deleted(container)
        elif container.is_fleeting:
            await self.delete(container.store, container.id)
        else:
            if container.session:
                await container.session.end()
            if container.box is None:  # unless it has been used again meanwhile
                await self._give_up_sandbox(container)

    async def _drop_deleted(self, container: Container) -> None:
        if (
            not container.users
            and container.traces
            and (gone := container.store.traces.missing(container.traces))
        ):
            container.traces -= gone
            if container.is_fleeting:
                container.shelf.deletion.finish(gone)
            await self._give_up_sandbox(container)

    async def delete(self, store: Store, container_id: str) -> None:
        container = self._live.get((store.owner, container_id))
        if container and container.users:
            raise Failure(409, "The container is in use. Cancel its response, or wait for it to end.")
        shelf = container.shelf if container else self._shelves.holding(store, CONTAINER, container_id)
        shelf.responses.delete_container(container_id)
        if container:
            container.is_fleeting = False  # nothing is left to expire
            await self._give_up_sandbox(container)
        await asyncio.to_thread(shelf.blobs.collect)
        await asyncio.to_thread(shelf.deletion.erase_soon)

    async def _give_up_sandbox(self, container: Container) -> None:
        """With any variables that it still has."""
        if not container.users:
            if not container.is_fleeting:
                self._live.pop((container.store.owner, container.id), None)
                if container.timer:
                    container.timer.cancel()
            if container.session:
                container.session.before_closing = None
                await container.session.end()

    async def _restored(self, container: Container, wanted: ContainerOptions) -> Session:
        shelf, options = container.shelf, self.options_for(wanted)
        if kept := shelf.resources.find(VARIABLES, container.id):
            options["_id"] = kept["sandbox_id"]
            container.traces.update(kept["traces"])

        async def fill(box: AsyncSandbox) -> None:
            life = box.engine.life
            life.dormant = await asyncio.to_thread(_files_into, life.mirror, container, kept)

        session = await self._state.pool.open(Session, container.store, options, fill=fill)
        session.before_closing = functools.partial(container.store_variables, session.box)
        if kept:  # they are about to be out of date
            with contextlib.suppress(NotFoundError):
                await asyncio.to_thread(shelf.resources.delete, VARIABLES, container.id)
        return session


def _files_into(mirror: Mirror, container: Container, variables: Data | None) -> Artifact | None:
    records = container.folder.by_name()
    container.traces.update(filter(None, (record.get("_trace") for record in records.values())))
    files = [SavedFile(name, record["_sha256"], record["bytes"], False) for name, record in records.items()]
    files += [SavedFile(VARIABLES_FILE, variables["sha256"], 0, False)] if variables else []
    return saved.fill(container.shelf, files, mirror, "The container")
