"""The `microvm` back end: a QEMU virtual machine for each sandbox, with its own kernel and no network device."""

import asyncio
import collections
import dataclasses
import math
import os
import time
from typing import Any

from workings.isolation import piped
from workings.isolation.backend import Backend, SandboxInfo
from workings.isolation.launcher import layout
from workings.isolation.limits import Limits
from workings.isolation.microvm.image import Image, open_image
from workings.isolation.microvm.kvm import check_setting, choose_accelerator
from workings.isolation.microvm.qemu import Machine, check_host, process_options
from workings.isolation.microvm.states import open_state
from workings.isolation.placement import Placement
from workings.isolation.shipment import framed

_HEADROOM_MB = 768
"""For the kernel, the libraries and the warden."""
_LEAST_GB = 3
"""What the default limits need. Smaller sandboxes use this size too, since each size is booted and saved once."""


def create(placement: Placement) -> Backend:
    check_setting(setting := placement.microvm_accelerator)
    check_host()
    image = open_image(placement)
    return piped.PipedBackend(_Boxes(image, choose_accelerator(setting, image.files, image.states)).make)


class _Boxes:
    def __init__(self, image: Image, accelerator: str) -> None:
        self._image, self._accelerator = image, accelerator
        self._saving: dict[Machine, asyncio.Lock] = collections.defaultdict(asyncio.Lock)
        self._plan = piped.Plan(
            environment=image.runtime.environment("/tmp") | {"WORKINGS_FONT_CACHE": layout.FONT_CACHE},
            extra_paths=(layout.PACKAGES,) if image.runtime.extra_paths else (),
            filter=piped.host_filter(),
            own_kernel=True,
        )

    async def make(self, limits: Limits) -> piped.Box:
        # The writable folders are in memory. This is the backstop; the warden holds memory to its own limit.
        gigabytes = max(_LEAST_GB, math.ceil((limits.memory_mb + limits.disk_mb + _HEADROOM_MB) / 1024))
        machine = Machine(self._accelerator, gigabytes * 1024, min(limits.cpus, len(os.sched_getaffinity(0))))
        async with self._saving[machine]:
            state = await asyncio.to_thread(open_state, self._image, machine, self._plan.environment)
        files, incoming = self._image.files, ("-incoming", f"fd:{state.fileno()}")
        return piped.Box(
            command=machine.command(files, *incoming, serial=layout.SERIAL_OF_A_COPY),
            plan=self._plan,
            describe=self._describe,
            cleanup=state.close,
            answer_greeting=_opening,
            options=process_options(*files, state.fileno()),
        )

    def _describe(self, started: piped.Started) -> SandboxInfo:
        enforces = piped.ENFORCES | {"own-kernel", "cpus"} | ({"syscalls"} if started.filtered else set())
        return dataclasses.replace(
            self._image.runtime.describe("microvm", enforces),
            boundary=f"qemu, {self._accelerator}",
            image=self._image.digest,
        )


def _opening(plan: dict[str, Any]) -> bytes:
    """A copy has our code already, but also the clock and the randomness of the machine that was saved."""
    return framed(plan | {"time": time.time(), "seed": os.urandom(64)})
