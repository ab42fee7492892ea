"""What the back ends that fork from a template on this machine have in common."""

import asyncio
import contextlib
import dataclasses
import itertools
import os
import select
import signal
import time
import weakref
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, TypeVar

from workings.errors import IsolationError
from workings.isolation.backend import Jail, SandboxInfo, Usage
from workings.isolation.cgroups import Cgroup
from workings.isolation.launcher import linux, processes
from workings.isolation.launcher.processes import Process
from workings.isolation.launcher.watch import Watch
from workings.isolation.lending import LentFolder
from workings.isolation.limits import Limits
from workings.isolation.runtime import GUEST, Runtime
from workings.isolation.template import Fork, Template, readable
from workings.isolation.watcher import Watcher

T = TypeVar("T")

_TOO_BRIEF_TO_METER = 0.001
"""A tenth of the tick that /proc counts in. Such a cell gets the last reading, since a new one is as slow as it."""


@dataclass(frozen=True)
class Room:
    """What a back end sets up on the host for one jail, and how that jail differs from the plainest."""

    lent: LentFolder
    request: dict[str, Any] = field(default_factory=dict)
    own_processes: int = 1
    stop_signal: int = signal.SIGKILL
    disk_is_full: Callable[[list[Process]], bool] | None = None
    abandon: Callable[[], None] = lambda: None
    """Undoes the set-up, for a jail that did not start."""


class ForkedJail:
    def __init__(
        self, fork: Fork, room: Room, cgroup: Cgroup, watcher: Watcher, limits: Limits, info: SandboxInfo
    ) -> None:
        self.info = info
        self._fork, self._room, self._cgroup, self._watcher = fork, room, cgroup, watcher
        self._watch = Watch(
            lambda: processes.tree(fork.pid), vars(limits), room.own_processes, room.disk_is_full
        )
        self._ending: asyncio.Task[None] | None = None
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._kernel_kills = 0
        self._busy_since = 0.0

    async def connect(self) -> None:
        self._watcher.add(self._watch)
        self._reader, self._writer = await asyncio.open_unix_connection(
            sock=self._fork.channel, limit=1 << 20
        )
        # With its usual size, each read maps and unmaps memory.
        vars(self._writer.transport)["max_size"] = 120 << 10

    def send(self, data: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(data)

    async def receive(self) -> bytes:
        try:
            return await self._reader.read(1 << 20)
        except ConnectionError:
            return b""

    def set_busy(self, busy: bool) -> None:
        if busy and not self._watch.busy:
            self._busy_since = time.monotonic()
        self._watch.busy = busy
        self._watch.due = 0

    def is_alive(self) -> bool:
        return self._ending is None and not (self._writer.is_closing() or _has_exited(self._fork.pidfd))

    def borrow(self, path: str, name: str) -> str:
        return self._room.lent.add(path, name)

    def give_back(self, name: str) -> None:
        self._room.lent.discard(name)

    def usage(self) -> Usage:
        return Usage(*self._watch.usage(anew=time.monotonic() - self._busy_since > _TOO_BRIEF_TO_METER))

    @property
    def breaches(self) -> tuple[str, ...]:
        if kills := self._cgroup.memory_kills() - self._kernel_kills:
            self._kernel_kills += kills
            self._watch.note_breach("memory")
        return self._watch.breaches

    async def kill(self) -> None:
        self._ending = self._ending or asyncio.create_task(self._end())
        await asyncio.shield(self._ending)

    async def _end(self) -> None:
        self._watcher.remove(self._watch)
        if not _has_exited(self._fork.pidfd):
            # They would die with the supervisor, but only after it. This way they give their memory back together.
            self._watch.kill_theirs()
        self._writer.transport.abort()
        with contextlib.suppress(ProcessLookupError):
            linux.signal_process(self._fork.pidfd, self._room.stop_signal)
        await readable(self._fork.pidfd)
        os.close(self._fork.pidfd)
        self._cgroup.remove()
        self._room.lent.remove()
        self.ended.set_result(None)


class ForkingBackend:
    def __init__(
        self, runtime: Runtime, plan: dict[str, Any], info: SandboxInfo, make_room: Callable[[Limits], Room]
    ) -> None:
        if not processes.can_list_children():
            raise IsolationError(
                "this kernel's /proc does not list a process's children, so limits cannot be watched"
            )
        exposed, links = runtime.visible_paths()
        shared_plan = {
            "backend": info.isolation,
            "python": runtime.executable,
            "guest": str(GUEST),
            "extra_paths": runtime.extra_paths,
            "preloaded": runtime.preloaded,
            "exposed": exposed,
            "links": links,
            "root": os.geteuid() == 0,
            "all_users_mapped": _all_users_mapped(),
        }
        self._template = Template(shared_plan | plan, runtime)
        self._make_room = make_room
        self._info = info
        self._watcher = Watcher()
        self._jails: weakref.WeakSet[ForkedJail] = weakref.WeakSet()
        self._unfinished: set[asyncio.Task[Any]] = set()
        self._cpus = itertools.cycle(sorted(os.sched_getaffinity(0)))

    async def begin_template(self) -> None:
        """Returns as soon as its process is there."""

        async def start() -> None:
            with contextlib.suppress(IsolationError):
                await self._template.start()

        self._in_background(start())
        await asyncio.sleep(0)

    def _in_background(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self._unfinished.add(task := asyncio.create_task(work))
        task.add_done_callback(self._unfinished.discard)
        return task

    async def launch(self, limits: Limits, *, ahead: bool) -> Jail:
        launching = self._in_background(self._launch(limits, ahead))
        try:
            return await asyncio.shield(launching)
        except asyncio.CancelledError:
            # A fork cannot be called off, so it is finished and then killed.
            self._in_background(_discard(launching))
            raise

    async def _launch(self, limits: Limits, ahead: bool) -> Jail:
        await self._template.start()
        room, cgroup = self._make_room(limits), Cgroup(limits)
        entrances: list[int] = []
        try:
            entrances = cgroup.open_entrances()
            count = 0 if "cpu" in cgroup.controllers else min(limits.cpus, len(os.sched_getaffinity(0)))
            request = {
                "limits": vars(limits),
                "ahead": ahead,
                "lent": room.lent.path,
                "cpu_set": list(itertools.islice(self._cpus, count)),
            }
            fork = await self._template.fork(request | room.request, entrances)
        except BaseException:
            cgroup.remove()
            room.abandon()
            room.lent.remove()
            raise
        finally:
            for fd in entrances:
                os.close(fd)
        info = self._info
        if "memory" in cgroup.controllers:
            info = dataclasses.replace(info, enforces=info.enforces | {"cgroups"})
        jail = ForkedJail(fork, room, cgroup, self._watcher, limits, info)
        self._jails.add(jail)
        await jail.connect()
        return jail

    async def close(self) -> None:
        self._template.close()
        await asyncio.gather(*self._unfinished, return_exceptions=True)
        await asyncio.gather(*(jail.kill() for jail in list(self._jails)))


async def _discard(launching: "asyncio.Task[Jail]") -> None:
    with contextlib.suppress(Exception):
        await (await launching).kill()


def _has_exited(pidfd: int) -> bool:
    exits = select.poll()
    exits.register(pidfd, select.POLLIN)
    return bool(exits.poll(0))


def _all_users_mapped() -> bool:
    with open("/proc/self/uid_map") as mapping:
        return mapping.read().split() == ["0", "0", "4294967295"]
