"""A minimal event loop. The supervisor forks, so it can have neither threads nor a running asyncio loop."""

import select
from collections.abc import Callable


class Poller:
    def __init__(self) -> None:
        self._poll = select.poll()
        self._handlers: dict[int, Callable[[], object]] = {}

    def watch(
        self, fd: int, handler: Callable[[], object], *, readable: bool = True, writable: bool = False
    ) -> None:
        """Calls `handler` when `fd` is ready. It must put up with being called when there is nothing to do."""
        self._handlers[fd] = handler
        self._poll.register(fd, select.POLLIN * readable | select.POLLOUT * writable)

    def forget(self, fd: int) -> None:
        if self._handlers.pop(fd, None):
            self._poll.unregister(fd)

    def run_once(self) -> None:
        for fd, _ in self._poll.poll():
            if handler := self._handlers.get(fd):
                handler()
