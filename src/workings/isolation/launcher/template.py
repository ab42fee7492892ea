"""The warm process that forks a sandbox for each request of the host. It never sees code or data."""

import contextlib
import json
import os
import select
import signal
import socket
from collections.abc import Callable
from typing import Any

from . import heap, linux

Guest = Callable[[socket.socket, int, Callable[[], None], dict[str, Any]], None]


def serve(plan: dict[str, Any], backend: Any, guest: Guest) -> None:
    control = socket.socket(fileno=plan["control"])
    # Renumbered to below the sandbox's limit on descriptors, the range that its children close.
    lifeline = os.dup(plan["lifeline"])
    plan = plan | {"lifeline": lifeline}
    if len(os.listdir("/proc/self/task")) > 1:
        raise SystemExit(
            "a library started a thread when it was imported, so the template cannot fork safely"
        )
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    heap.prepare_to_fork()
    waiting = select.poll()
    for fd in (control.fileno(), lifeline):
        waiting.register(fd, select.POLLIN)
    control.send(b"ready")
    while lifeline not in dict(waiting.poll()):
        text, fds, _, _ = socket.recv_fds(control, 1 << 16, 8)
        if not text:
            break
        with socket.socket(fileno=fds[0]) as channel:
            try:
                if backend.fork(plan) == 0:
                    _become_sandbox(plan, backend, guest, json.loads(text), channel, fds[1:])
            except OSError as error:
                _report(channel, error)
        for fd in fds[1:]:
            os.close(fd)
    os._exit(0)


def _become_sandbox(
    plan: dict[str, Any],
    backend: Any,
    guest: Guest,
    request: dict[str, Any],
    channel: socket.socket,
    cgroups: list[int],
) -> None:
    try:
        try:
            for fd in cgroups:
                os.write(fd, b"0")
            _start_clean(request, keep=[channel.fileno(), plan["lifeline"]])
            # The host learns this process's id from the message's credentials.
            itself = linux.open_process(os.getpid())
            socket.send_fds(channel, [b"P"], [itself])
            os.close(itself)
            confine_child = backend.confine(plan, request, channel)
        except Exception as error:
            _report(channel, error)
        else:
            os.environ["WORKINGS_WORKDIR"] = os.environ["PWD"] = os.getcwd()
            channel.send(b"+")
            guest(channel, plan["lifeline"], confine_child, request["limits"] | {"ahead": request["ahead"]})
    finally:
        os._exit(0)


def _start_clean(request: dict[str, Any], keep: list[int]) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.setsid()
    null = os.open(os.devnull, os.O_RDWR)
    for standard in range(3):
        os.dup2(null, standard)
    for fd in set(map(int, os.listdir("/proc/self/fd"))) - {0, 1, 2, *keep}:
        with contextlib.suppress(OSError):  # the listing's own descriptor is closed already
            os.close(fd)
    if request["cpu_set"]:
        os.sched_setaffinity(0, request["cpu_set"])
    os.environ.update(linux.thread_variables(request["limits"]["cpus"]))


def _report(channel: socket.socket, error: Exception) -> None:
    with contextlib.suppress(OSError):
        channel.send(b"!" + str(error).encode(errors="replace"))
