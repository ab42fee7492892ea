"""What the back ends that fork from a template on this machine have in common."""

import asyncio
import contextlib
import dataclasses
import itertools
import os
import select
import signal
import weakref
from typing import Any

from workings.errors import IsolationError
from workings.isolation import processes
from workings.isolation.backend import Jail, SandboxInfo, Usage
from workings.isolation.cgroups import Cgroup
from workings.isolation.limits import Limits
from workings.isolation.runtime import GUEST, Runtime, clean_environment
from workings.isolation.template import Fork, Template, readable
from workings.isolation.watcher import Watch, Watcher


class ForkedJail:
    def __init__(self, fork: Fork, cgroup: Cgroup, watcher: Watcher, watch: Watch, info: SandboxInfo) -> None:
        self.info = info
        self._fork, self._cgroup, self._watcher, self._watch = fork, cgroup, watcher, watch
        self._ending: asyncio.Task[None] | None = None
        self._kernel_kills = 0

    async def connect(self) -> None:
        self._watcher.add(self._watch)
        self._reader, self._writer = await asyncio.open_unix_connection(
            sock=self._fork.channel, limit=1 << 20
        )

    def send(self, data: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(data)

    async def receive(self) -> bytes:
        try:
            return await self._reader.read(1 << 20)
        except ConnectionError:
            return b""

    def set_busy(self, busy: bool) -> None:
        self._watch.busy = busy
        self._watch.due = 0

    def is_alive(self) -> bool:
        return self._ending is None and not (self._writer.is_closing() or _has_exited(self._fork.pidfd))

    def usage(self) -> Usage:
        usage = self._watch.usage()
        if kills := self._cgroup.memory_kills() - self._kernel_kills:
            self._kernel_kills += kills
            usage = dataclasses.replace(usage, breaches=self._watch.note_breach("memory"))
        return usage

    async def kill(self) -> None:
        self._ending = self._ending or asyncio.create_task(self._end())
        await asyncio.shield(self._ending)

    async def _end(self) -> None:
        self._watcher.remove(self._watch)
        self._writer.transport.abort()
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._fork.pidfd, signal.SIGKILL)
        await readable(self._fork.pidfd)
        os.close(self._fork.pidfd)
        self._cgroup.remove()


class ForkingBackend:
    def __init__(self, runtime: Runtime, name: str, plan: dict[str, Any], info: SandboxInfo) -> None:
        if not processes.can_list_children():
            raise IsolationError(
                "this kernel's /proc does not list a process's children, so limits cannot be watched"
            )
        exposed, links = runtime.visible_paths()
        shared_plan = {
            "backend": name,
            "python": runtime.executable,
            "guest": str(GUEST),
            "extra_paths": runtime.extra_paths,
            "exposed": exposed,
            "links": links,
            "root": os.geteuid() == 0,
            "all_users_mapped": _all_users_mapped(),
        }
        environment = clean_environment(runtime.executable, "/tmp") | {
            "WORKINGS_FONT_CACHE": str(runtime.font_cache)
        }
        self._template = Template(shared_plan | plan, environment)
        self._info = info
        self._watcher = Watcher()
        self._jails: weakref.WeakSet[ForkedJail] = weakref.WeakSet()
        self._cpus = itertools.cycle(sorted(os.sched_getaffinity(0)))

    async def launch(self, limits: Limits, *, ahead: bool) -> Jail:
        cgroup = Cgroup(limits)
        entrances: list[int] = []
        try:
            entrances = cgroup.open_entrances()
            count = 0 if "cpu" in cgroup.controllers else min(limits.cpus, len(os.sched_getaffinity(0)))
            request = {
                "limits": vars(limits),
                "ahead": ahead,
                "cpu_set": list(itertools.islice(self._cpus, count)),
            }
            fork = await self._template.fork(request, entrances)
        except BaseException:
            cgroup.remove()
            raise
        finally:
            for fd in entrances:
                os.close(fd)
        info = self._info
        if "memory" in cgroup.controllers:
            info = dataclasses.replace(info, enforces=info.enforces | {"cgroups"})
        jail = ForkedJail(fork, cgroup, self._watcher, Watch(fork.pid, limits), info)
        self._jails.add(jail)
        await jail.connect()
        return jail

    async def close(self) -> None:
        self._template.stop()
        await asyncio.gather(*(jail.kill() for jail in list(self._jails)))


def _has_exited(pidfd: int) -> bool:
    exits = select.poll()
    exits.register(pidfd, select.POLLIN)
    return bool(exits.poll(0))


def _all_users_mapped() -> bool:
    with open("/proc/self/uid_map") as mapping:
        return mapping.read().split() == ["0", "0", "4294967295"]
