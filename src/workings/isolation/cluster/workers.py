"""Keeps one actor on each worker of a cluster, notices when one is lost, and takes on those that join."""

import asyncio
import atexit
import contextlib
import logging
from collections.abc import Awaitable, Callable
from importlib import metadata
from typing import Any

from workings.errors import ConfigError, WorkingsError
from workings.isolation.backend import WorkerLost
from workings.isolation.cluster.connection import connect
from workings.isolation.cluster.peer import Peer

log = logging.getLogger(__name__)

_SURVEY_SECONDS = 1
_CLOSE_SECONDS = 10
_MOST_FAILED_STARTS = 3


class Worker(Peer):
    def __init__(self, node: dict[str, Any]) -> None:
        super().__init__()
        self.name = str(node["NodeManagerHostname"] or node["NodeManagerAddress"])
        self.cpus = max(1, int(node["Resources"]["CPU"]))
        self.actor: Any = None


class Workers:
    """`service` names a class, as `module:name`, that each actor makes with its end of the conversation.

    `prepare` gives a new worker its handler, and makes it ready. If that raises, the worker is not used.
    """

    def __init__(
        self,
        address: str,
        service: str,
        prepare: Callable[[Worker], Awaitable[None]],
        on_loss: Callable[[Worker], None] = lambda worker: None,
    ) -> None:
        self.ready: list[Worker] = []
        self._address, self._service, self._prepare, self._on_loss = address, service, prepare, on_loss
        self._nodes: dict[str, asyncio.Task[None]] = {}
        self._failed_starts: dict[str, int] = {}
        self._refusals: list[WorkingsError] = []
        self._surveying: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()

    async def start(self) -> None:
        """Returns when every worker is ready. One that cannot be used is an error now, and a warning later."""
        self._ray = await asyncio.to_thread(connect, self._address)
        self._actor_class = self._ray.remote(_actor_class())
        self._loop = asyncio.get_running_loop()
        atexit.register(self._close_at_exit)  # after Ray's own, so that it runs before that
        try:
            await self._survey()
            while not self._refusals and len(self.ready) < len(self._nodes):
                await self.change()
            if self._refusals:
                raise self._refusals[0]
            if not self.ready:
                raise ConfigError(
                    f"The Ray cluster at {self._address} has no worker with a CPU that answers. "
                    "Add one with `ray start --address`."
                )
        except BaseException:
            await self.close()
            raise
        self._surveying = asyncio.create_task(self._keep_surveying())

    async def change(self) -> None:
        """Waits until a worker comes or goes, or `notify` is called, but no longer than a moment."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_SURVEY_SECONDS / 2):
                await self._changed.wait()

    def notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def close(self) -> None:
        atexit.unregister(self._close_at_exit)
        tasks = [*self._nodes.values(), *filter(None, [self._surveying])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _close_at_exit(self) -> None:
        with contextlib.suppress(Exception):
            asyncio.run_coroutine_threadsafe(self.close(), self._loop).result(_CLOSE_SECONDS + 1)

    async def _keep_surveying(self) -> None:
        while self._ray.is_initialized():
            await asyncio.sleep(_SURVEY_SECONDS)
            with contextlib.suppress(Exception):  # the head is busy: the workers that we have go on
                await self._survey()

    async def _survey(self) -> None:
        for node in await asyncio.to_thread(self._ray.nodes):
            key = node["NodeID"]
            usable = node["Alive"] and node["Resources"].get("CPU")
            if usable and key not in self._nodes and self._failed_starts.get(key, 0) < _MOST_FAILED_STARTS:
                self._nodes[key] = asyncio.create_task(self._keep(key, Worker(node)))

    async def _keep(self, key: str, worker: Worker) -> None:
        """The whole life of one actor."""
        carrying: list[asyncio.Task[None]] = []
        try:
            await self._open(key, worker)
            carrying += [asyncio.create_task(each) for each in (_send(worker), _receive(worker))]
            await self._prepare(worker)
            self._failed_starts.pop(key, None)
            self.ready.append(worker)
            self.notify()
            await asyncio.wait(carrying, return_when=asyncio.FIRST_COMPLETED)
            log.warning("The worker %s was lost.", worker.name)
        except (WorkerLost, self._ray.exceptions.RayError) as error:
            self._failed_starts[key] = self._failed_starts.get(key, 0) + 1
            if self._failed_starts[key] == _MOST_FAILED_STARTS:
                log.warning("The worker %s is not used, since it does not start: %s", worker.name, error)
        except Exception as error:
            self._failed_starts[key] = _MOST_FAILED_STARTS
            self._refusals.append(ConfigError(f"The worker {worker.name} cannot be used: {error}"))
            if self._surveying:
                log.warning("%s", self._refusals.pop())
        finally:
            await self._let_go(worker, carrying)
            del self._nodes[key]
            self.notify()

    async def _open(self, key: str, worker: Worker) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        there = NodeAffinitySchedulingStrategy(key, soft=False)
        worker.actor = self._actor_class.options(num_cpus=0, scheduling_strategy=there).remote()
        if problem := await worker.actor.open.remote(metadata.version("workings"), self._service):
            raise ConfigError(problem)

    async def _let_go(self, worker: Worker, carrying: list["asyncio.Task[None]"]) -> None:
        if worker in self.ready:
            self.ready.remove(worker)
        answers = bool(carrying) and not worker.failure
        for task in carrying:
            task.cancel()
        await _lose(worker)
        self._on_loss(worker)
        if worker.actor is not None and self._ray.is_initialized():
            with contextlib.suppress(Exception):
                if answers:
                    async with asyncio.timeout(_CLOSE_SECONDS):
                        await worker.actor.close.remote()
            worker.actor = None  # Ray ends an actor that nobody can call


async def _send(worker: Worker) -> None:
    # One call at a time, since Ray keeps no order among the calls to an async actor.
    with contextlib.suppress(Exception):
        while True:
            batch = await worker.outgoing()
            await worker.actor.deliver.remote(batch)
    await _lose(worker)


async def _receive(worker: Worker) -> None:
    with contextlib.suppress(Exception):
        while True:
            worker.deliver(await worker.actor.outgoing.remote())
    await _lose(worker)


async def _lose(worker: Worker) -> None:
    await worker.fail(WorkerLost(f"its worker, {worker.name}, was lost"))


def _actor_class() -> type:
    """Made in a function, so that it is sent whole and can answer where workings is missing or differs."""

    class WorkingsActor:
        async def open(self, version: str, service: str) -> str | None:
            import importlib.metadata

            try:
                own = importlib.metadata.version("workings")
            except importlib.metadata.PackageNotFoundError:
                return f"workings is not installed there. Install version {version}."
            if own != version:
                return f"it has workings {own}, and this machine has {version}. Install the same on both."
            module, _, name = service.partition(":")
            self.peer = importlib.import_module("workings.isolation.cluster.peer").Peer()
            self.peer.handler = getattr(importlib.import_module(module), name)(self.peer)
            return None

        async def deliver(self, batch: object) -> None:
            self.peer.deliver(batch)

        async def outgoing(self) -> object:
            import asyncio

            # A call that never ended would keep the actor alive after it has been let go.
            try:
                async with asyncio.timeout(5):
                    return await self.peer.outgoing()
            except TimeoutError:
                return []

        async def close(self) -> None:
            await self.peer.fail(EOFError())
            await self.peer.handler.close()

    return WorkingsActor
