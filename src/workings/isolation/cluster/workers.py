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
from workings.isolation.cluster.actor import actor_class
from workings.isolation.cluster.connection import connect
from workings.isolation.cluster.peer import Peer

log = logging.getLogger(__name__)

_SURVEY_SECONDS = 1
_OPEN_SECONDS = 120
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
    One that is silent for `patience` seconds counts as lost, even if Ray still hears from its machine.
    """

    def __init__(
        self,
        address: str,
        service: str,
        prepare: Callable[[Worker], Awaitable[None]],
        on_loss: Callable[[Worker], None] = lambda worker: None,
        patience: float | None = None,
    ) -> None:
        self.ready: list[Worker] = []
        self._patience = patience
        self._last_failure = ""
        self._address, self._service, self._prepare, self._on_loss = address, service, prepare, on_loss
        self._nodes: dict[str, asyncio.Task[None]] = {}
        self._failed_starts: dict[str, int] = {}
        self._refusals: list[WorkingsError] = []
        self._surveying: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()

    async def start(self) -> None:
        """Returns when every worker is ready. One that cannot be used is an error now, and a warning later."""
        self._ray = await asyncio.to_thread(connect, self._address)
        self._actor_class = self._ray.remote(actor_class())
        self._loop = asyncio.get_running_loop()
        atexit.register(self._close_at_exit)  # after Ray's own, so that it runs before that
        try:
            await self._survey()
            while not self._refusals and len(self.ready) < len(self._nodes):
                await self.change()
            if self._refusals:
                raise self._refusals[0]
            if not self.ready:
                advice = self._last_failure or "Add one that has a CPU, with `ray start --address`."
                raise ConfigError(f"The Ray cluster at {self._address} has no worker that answers. {advice}")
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
            carrying += map(asyncio.create_task, (_send(worker), _receive(worker, self._patience)))
            await self._prepare(worker)
            self._failed_starts.pop(key, None)
            self.ready.append(worker)
            self.notify()
            await asyncio.wait(carrying, return_when=asyncio.FIRST_COMPLETED)
            log.warning("The worker %s was lost.", worker.name)
        except self._ray.exceptions.RayTaskError as error:  # it runs, but cannot load the service
            self._refuse(key, worker, f"{type(error.cause).__name__}: {error.cause}")
        except (WorkerLost, TimeoutError, self._ray.exceptions.RayError) as error:
            cause = " ".join(str(error).split())[:400] or f"no answer in {_OPEN_SECONDS} s"
            self._last_failure = f"The worker {worker.name} does not start: {cause}"
            self._failed_starts[key] = self._failed_starts.get(key, 0) + 1
            if self._failed_starts[key] == _MOST_FAILED_STARTS:
                log.warning("%s", self._last_failure)
        except Exception as error:
            self._refuse(key, worker, str(error))
        finally:
            await self._let_go(worker, carrying)
            del self._nodes[key]
            self.notify()

    def _refuse(self, key: str, worker: Worker, cause: str) -> None:
        self._failed_starts[key] = _MOST_FAILED_STARTS
        refusal = ConfigError(f"The worker {worker.name} cannot be used: {cause}")
        if self._surveying:
            log.warning("%s", refusal)
        else:
            self._refusals.append(refusal)

    async def _open(self, key: str, worker: Worker) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        there = NodeAffinitySchedulingStrategy(key, soft=False)
        worker.actor = self._actor_class.options(num_cpus=0, scheduling_strategy=there).remote()
        async with asyncio.timeout(_OPEN_SECONDS):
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
            with contextlib.suppress(Exception):
                self._ray.kill(worker.actor)  # one that hangs would keep its sandboxes


async def _send(worker: Worker) -> None:
    # One call at a time, since Ray keeps no order among the calls to an async actor.
    with contextlib.suppress(Exception):
        while True:
            batch = await worker.outgoing()
            await worker.actor.deliver.remote(batch)
    await _lose(worker)


async def _receive(worker: Worker, patience: float | None) -> None:
    with contextlib.suppress(Exception):
        while True:
            async with asyncio.timeout(patience):
                batch = await worker.actor.outgoing.remote()
            worker.deliver(batch)
    await _lose(worker)


async def _lose(worker: Worker) -> None:
    await worker.fail(WorkerLost(f"its worker, {worker.name}, was lost"))
