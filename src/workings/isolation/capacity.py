"""How many jails this program keeps at once. Beyond that a caller waits for a place, and is then refused."""

import asyncio
import contextlib
import re
import sys
from pathlib import Path

from workings.errors import CapacityError

_MB_A_JAIL = 16
_DESCRIPTORS_A_JAIL = 2
_DESCRIPTORS_LEFT_FREE = 256
_MIN_AVAILABLE_MB = 200
_WITHOUT_LINUX = 64


class Capacity:
    def __init__(self) -> None:
        self._taken = 0
        self._freed = asyncio.Event()
        self._affordable: int | None = None

    async def take(self, most: int | None, patience: float) -> None:
        if not (shortage := self._shortage(most)):
            self._taken += 1
            return
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while shortage := self._shortage(most):
                    self._freed.clear()
                    # Memory can also come free without a sandbox closing.
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._freed.wait(), 0.5)
        if shortage:
            raise CapacityError(f"No room for another sandbox after waiting {patience:g} s: {shortage}.")
        self._taken += 1

    def give_back(self) -> None:
        self._taken -= 1
        self._freed.set()

    def _shortage(self, most: int | None) -> str | None:
        if most is not None and self._taken >= most:
            return f"{self._taken:,} are live, which is the setting max_sandboxes. Close some, or raise it"
        self._affordable = self._affordable or _affordable()
        if self._taken >= self._affordable:
            return (
                f"{self._taken:,} are live, all that this machine's memory and `ulimit -n` allow. Close some"
            )
        if (available := _memory_mb("MemAvailable")) < _MIN_AVAILABLE_MB:
            return f"the machine has only {available} MB of memory left"
        return None


def _affordable() -> int:
    if (
        sys.platform != "linux"
    ):  # containers are in the engine's own virtual machine, whose size is unknown here
        return _WITHOUT_LINUX
    import resource

    by_memory = _memory_mb("MemTotal") // _MB_A_JAIL
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < (wanted := min(hard, by_memory * _DESCRIPTORS_A_JAIL + 1024)):
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft := wanted, hard))
    return max(1, min(by_memory, (soft - _DESCRIPTORS_LEFT_FREE) // _DESCRIPTORS_A_JAIL))


def _memory_mb(field: str) -> int:
    table = Path("/proc/meminfo").read_text() if sys.platform == "linux" else ""
    found = re.search(rf"{field}:\s+(\d+)", table)
    return int(found[1]) >> 10 if found else 1 << 20
