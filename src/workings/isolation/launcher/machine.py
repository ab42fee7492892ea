"""Process 1 of a micro-VM. It loads the libraries and is saved; each copy of it then becomes one sandbox's warden."""

import fcntl
import importlib
import marshal
import os
import struct
import time
from typing import Any

from . import heap, layout, linux, warden
from .bootstrap import read
from .processes import read_small_file

_ADD_ENTROPY, _RESEED = 0x40085203, 0x5207
_SAFE = linux.NO_SUID | linux.NO_DEVICES
_OUR_FILES = 16
_PAUSE = 0.02


def main(plan: dict[str, Any]) -> None:
    _load_libraries(plan)
    os.write(1, layout.READY_TO_SAVE)
    # Only the disk's serial number tells a copy from the machine that was saved.
    while read_small_file("/sys/block/vda/serial") != layout.SERIAL_OF_A_COPY.encode():
        time.sleep(_PAUSE)
    os.write(1, b"W")
    plan = marshal.loads(read(int.from_bytes(read(4), "big")))
    time.clock_settime(time.CLOCK_REALTIME, plan["time"])
    _reseed(plan.pop("seed"))
    size = f"size={plan['limits']['disk_mb']}m,nr_inodes={plan['limits']['files'] + _OUR_FILES}"
    linux.mount(None, layout.DISK, None, linux.REMOUNT | _SAFE, size)
    linux.detach("/sys")
    warden.main(plan | {"warm": True})


def _load_libraries(plan: dict[str, Any]) -> None:
    warden.move_in(plan)
    importlib.import_module("workings_guest.supervisor")
    importlib.import_module("workings_guest.warmup").warm()
    for folder, _, names in os.walk(layout.TEMPORARY):
        for name in ("", *names):
            os.chown(os.path.join(folder, name), layout.USER, layout.USER)
    if len(os.listdir("/proc/self/task")) > 1:
        raise SystemExit("a library started a thread when it was imported, so the machine cannot fork safely")
    heap.prepare_to_fork()


def _reseed(seed: bytes) -> None:
    """Or every copy's kernel would hand out the same random numbers."""
    with open("/dev/urandom", "wb") as device:
        fcntl.ioctl(device, _ADD_ENTROPY, struct.pack("ii", len(seed) * 8, len(seed)) + seed)
        fcntl.ioctl(device, _RESEED)
