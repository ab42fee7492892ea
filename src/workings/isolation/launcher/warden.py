"""Does in a container or a virtual machine what the host program does for a forked jail.

It starts the supervisor, passes its stream on, and holds the code to its limits. All three act as one user, without
capabilities. Their real users differ, so signals go only downwards.
"""

import _thread
import contextlib
import importlib
import json
import os
import select
import signal
import socket
import time
import traceback
from typing import Any

from . import gauges, heap, layout, linux, parcels
from .watch import BUSY_INTERVAL

_FROM_HOST, _TO_HOST = 0, 1
_CHUNK = 1 << 16
_MAX_WAITING = 1 << 20
_REST = 4
"""After a check, at least this many times its length passes before the next: an emulated /proc is slow."""


def main(plan: dict[str, Any]) -> None:
    move_in(plan)
    if plan["pin"] and "cpu" not in gauges.capped():
        _pin(plan["limits"]["cpus"])
    ours, theirs = socket.socketpair()
    if (supervisor := os.fork()) == 0:
        try:
            ours.close()
            _supervise(plan, theirs)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
    theirs.close()
    linux.drop_privileges(layout.USER, shield=layout.WARDEN)
    try:
        for _ in range(plan["surplus_tasks"]):
            _thread.start_new_thread(select.select, ((), (), ()))
        # The supervisor's greeting: what it imported first is not to count as the code's memory.
        if ours.recv(1, socket.MSG_PEEK):
            with contextlib.suppress(ConnectionError):
                Warden(plan, supervisor, ours).run()
    finally:
        with contextlib.suppress(OSError):
            os.kill(-1, signal.SIGKILL)
    os._exit(0)


def move_in(plan: dict[str, Any]) -> None:
    for folder in (layout.WORKDIR, layout.TEMPORARY, layout.SHARED_MEMORY):
        os.makedirs(folder, exist_ok=True)
        os.chown(folder, layout.USER, layout.USER)
    with contextlib.suppress(OSError):  # gVisor makes one, with no cap
        os.rmdir("/dev/shm")
    if not os.path.lexists("/dev/shm"):
        os.symlink(layout.SHARED_MEMORY, "/dev/shm")
    os.chdir(layout.WORKDIR)
    is_linked = os.path.exists("/tmp") and os.path.samefile("/tmp", layout.TEMPORARY)
    os.environ.clear()
    os.environ.update(plan["environment"] | linux.home_variables("/tmp" if is_linked else layout.TEMPORARY))
    os.environ["WORKINGS_WORKDIR"] = os.environ["PWD"] = layout.WORKDIR


def _pin(count: int) -> None:
    """The filter keeps the code from undoing it. By chance, since boxes know nothing of each other."""
    allowed = sorted(os.sched_getaffinity(0), key=lambda _: os.urandom(4))
    os.sched_setaffinity(0, allowed[:count])


def _supervise(plan: dict[str, Any], channel: socket.socket) -> None:
    limits = plan["limits"]
    null = os.open(os.devnull, os.O_RDWR)
    for stream in (_FROM_HOST, _TO_HOST):
        os.dup2(null, stream)
    os.setsid()
    with contextlib.suppress(OSError):  # older versions of gVisor lack it
        linux.prctl(linux.SET_CHILD_SUBREAPER, 1)
    # The supervisor is one of the processes allowed, but the kernel counts it under another user.
    linux.limit_resources(limits, processes=plan["own_kernel"], helpers=-1)
    linux.drop_privileges(layout.USER, shield=layout.SUPERVISOR)
    supervisor, warmup = (
        importlib.import_module(f"workings_guest.{name}") for name in ("supervisor", "warmup")
    )
    if plan.get("warm"):  # a saved machine has loaded the libraries, and copied the font cache
        os.environ.pop("WORKINGS_FONT_CACHE", None)
    elif plan["ahead"]:
        warmup.warm()
        heap.prepare_to_fork()
    else:
        warmup.warm(())
    linux.add_packages(plan["extra_paths"])
    os.environ.update(linux.thread_variables(limits["cpus"]))
    if plan["filter"]:
        linux.load_filter(plan["filter"])
    os.dup2(null, 2)
    os.close(null)
    never_readable, _ = os.pipe()  # the channel itself tells when the warden has gone
    supervisor.serve(channel, never_readable, _confine_child, limits | {"ahead": plan["ahead"]})


def _confine_child() -> None:
    os.setresuid(layout.USER, layout.USER, layout.USER)
    linux.prctl(linux.SET_DUMPABLE, 1)
    linux.volunteer_for_memory_kills()


class Warden:
    def __init__(self, plan: dict[str, Any], supervisor: int, channel: socket.socket) -> None:
        self._guest = channel.fileno()
        self._watch = gauges.watch(supervisor, plan["limits"], own_kernel=plan["own_kernel"])
        self._memory_kills = gauges.MemoryKills(own_kernel=plan["own_kernel"])
        self._unpacker = parcels.Unpacker()
        self._frames = importlib.import_module("workings_guest.frames").Decoder()
        self._waiting = {_TO_HOST: bytearray(), self._guest: bytearray()}
        self._breaches_told = 0
        self._rested = 0.0
        self._cpu_to_start, _ = self._watch.usage()
        facts = {"filtered": bool(plan["filter"]), "capped": gauges.capped(), "gvisor": gauges.is_gvisor()}
        self._tell(parcels.STARTED, facts | {"memory_kb": gauges.memory_sizes_kb()[b"MemTotal"]})

    def run(self) -> None:
        """Until the host or the supervisor has gone."""
        for fd in (_FROM_HOST, *self._waiting):
            os.set_blocking(fd, False)
        # As process 1 of gVisor it would be given the orphans.
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        while True:
            for fd in self._wait():
                with contextlib.suppress(BlockingIOError):
                    if not (data := os.read(fd, _CHUNK)):
                        return
                    self._from_host(data) if fd == _FROM_HOST else self._from_guest(data)
            for fd, waiting in self._waiting.items():
                with contextlib.suppress(BlockingIOError):
                    while waiting:
                        del waiting[: os.write(fd, waiting[:_CHUNK])]
            if (began := time.monotonic()) >= max(self._watch.due, self._rested):
                spent = time.process_time()
                self._watch.check()
                self._rested = began + (time.process_time() - spent) * _REST
                if len(self._watch.breaches) > self._breaches_told:
                    self._report()

    def _wait(self) -> list[int]:
        """The ends to read. One whose reader lags is left alone, unless it has hung up."""
        wanted = dict.fromkeys((_FROM_HOST, *self._waiting), 0)
        for source, target in ((_FROM_HOST, self._guest), (self._guest, _TO_HOST)):
            wanted[source] |= select.POLLIN * (len(self._waiting[target]) < _MAX_WAITING)
            wanted[target] |= select.POLLOUT * bool(self._waiting[target])
        poll = select.poll()
        for fd, events in wanted.items():
            poll.register(fd, events)
        seconds = max(self._watch.due, self._rested) - time.monotonic()
        ready = [fd for fd, events in poll.poll(max(0, seconds * 1000)) if events & ~select.POLLOUT]
        if _TO_HOST in ready:
            raise ConnectionError
        return ready

    def _from_host(self, data: bytes) -> None:
        for kind, content in self._unpacker.feed(data):
            if kind == parcels.BUSY:
                self._watch.busy = content == b"1"
                self._watch.due = min(self._watch.due, time.monotonic() + BUSY_INTERVAL)
            else:
                self._waiting[self._guest] += content

    def _from_guest(self, data: bytes) -> None:
        # The host judges a cell as soon as it hears of its end, so the figures go first.
        if sum("kernels_lost" in message for message, _ in self._frames.feed(data)):
            self._report()
        self._waiting[_TO_HOST] += parcels.pack(parcels.STREAM, data)

    def _report(self) -> None:
        if self._memory_kills.are_new():
            self._watch.note_breach("memory")
        cpu_seconds, peak_mb = self._watch.usage()
        cpu_seconds -= self._cpu_to_start
        breaches, self._breaches_told = self._watch.breaches[self._breaches_told :], len(self._watch.breaches)
        self._tell(parcels.REPORT, {"cpu_seconds": cpu_seconds, "peak_mb": peak_mb, "breaches": breaches})

    def _tell(self, kind: bytes, message: dict[str, Any]) -> None:
        self._waiting[_TO_HOST] += parcels.pack(kind, json.dumps(message).encode())
