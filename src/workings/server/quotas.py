"""Holds each owner to their storage quota. What they have is measured now and then, and estimated in between."""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass, field

from workings.render.words import file_size
from workings.server.failures import NO_QUOTA, Failure
from workings.server.state import State

_A_REQUEST = 64 << 10
"""What one may store besides its body, as a response does."""
_STORED_A_BYTE = 2
_SECONDS_A_MEASUREMENT_HOLDS = (1, 30)
"""Near the quota, and far from it. Both are longer where measuring is slow."""


@dataclass
class _Use:
    size: int = 0
    added: int = 0
    measured: float | None = None
    seconds_to_measure: float = 0
    measuring: asyncio.Lock = field(default_factory=asyncio.Lock)


class Quotas:
    def __init__(self, state: State) -> None:
        self._state = state
        self._uses: dict[str, _Use] = defaultdict(_Use)

    async def take(self, owner: str, size: int) -> int:
        """For a request of this size. Gives the room that there was, and raises if that is too little."""
        use, quota = self._uses[owner], self._state.limits_of(owner).storage_mb << 20
        is_near = use.size + use.added + size >= quota
        near, far = _SECONDS_A_MEASUREMENT_HOLDS
        holds = near + 5 * use.seconds_to_measure if is_near else far + 50 * use.seconds_to_measure
        is_due = use.measured is None or time.monotonic() - use.measured > holds
        if is_near and (is_due or use.added):
            await self._measure(owner, use)
        elif is_due and not use.measuring.locked():
            measuring = self._state.jobs.spawn(self._measure(owner, use))
            await asyncio.wait([measuring], timeout=near if use.measured is None else 0)
        if (room := quota - use.size) <= size:
            raise self.refusal(owner)
        use.added += _STORED_A_BYTE * size + _A_REQUEST
        return room

    def refusal(self, owner: str) -> Failure:
        quota, size = self._state.limits_of(owner).storage_mb, file_size(self._uses[owner].size)
        message = (
            f"This would pass the key's storage quota of {quota:,} MB, of which {size} is used. Nothing was stored "
            "or deleted. Delete traces or files, or have the operator raise it with `workings keys limit`."
        )
        return Failure(429, message, code=NO_QUOTA, wait=5)

    async def _measure(self, owner: str, use: _Use) -> None:
        asked = time.monotonic()
        async with use.measuring:
            if use.measured is None or use.measured < asked:
                began, added = time.monotonic(), use.added
                use.size = await asyncio.to_thread(self._state.store_of(owner).size)
                use.measured, use.added = time.monotonic(), use.added - added
                use.seconds_to_measure = use.measured - began
