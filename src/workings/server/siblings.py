"""The processes of one server. Each live thing has one of them as its home, and its name says which.

Those at the front share the port. Those at the back get the work that would keep one at the front from answering.
"""

import asyncio
import contextlib
import gc
import itertools
import logging
import os
import signal
import socket
import zlib
from collections.abc import Callable

log = logging.getLogger(__name__)

FIRST = 0
_DIE_WITH_PARENT = 1
_FULL_MAILBOX_SECONDS = 0.005


class Siblings:
    def __init__(self, front: int = 1, back: int = 0) -> None:
        self.number = FIRST
        self.front = range(front)
        self.back = range(front, front + back) or range(1)
        self.all = range(front + back)
        self.has_lost_one = False
        self._next_front, self._next_back = itertools.cycle(self.front), itertools.cycle(self.back)
        self._mailboxes: list[socket.socket] = []
        self._children: dict[int, int] = {}
        """Each with a descriptor that is readable once it has ended."""
        self._is_stopping = False

    def home_of(self, name: str | bytes) -> int:
        return zlib.crc32(name if isinstance(name, bytes) else name.encode(errors="replace")) % len(
            self.front
        )

    def own(self, new_name: Callable[[], str]) -> str:
        """A random name whose home is this process."""
        return next(name for name in iter(new_name, None) if self.home_of(name) == self.number)

    def any_in_front(self) -> int:
        return next(self._next_front)

    def any_at_back(self) -> int:
        return next(self._next_back)

    def fork(self) -> None:
        """Returns in each of them. No thread may have been started."""
        if len(self.all) == 1:
            return
        from workings.isolation.launcher import linux

        # These have no address, so nothing else on the machine can reach them.
        pairs = [socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in self.all]
        parent = os.getpid()
        gc.freeze()  # so that they go on sharing the pages of all that is imported
        for number in self.all[1:]:
            if pid := os.fork():
                self._children[pid] = linux.open_process(pid)
                continue
            linux.prctl(_DIE_WITH_PARENT, signal.SIGKILL)
            if os.getppid() != parent:
                os._exit(1)
            self.number, self._children = number, {}
            break
        for number, (reading, writing) in enumerate(pairs):
            self._mailboxes.append(writing)
            writing.setblocking(False)
            if number == self.number:
                self._mail = reading
            else:
                reading.close()

    def listen(self, take: Callable[[bytes, list[int]], None]) -> None:
        """`take` gets each message for this process, with its descriptors."""
        loop = asyncio.get_running_loop()
        if self._mailboxes:
            loop.add_reader(self._mail, lambda: take(*socket.recv_fds(self._mail, 64, 1)[:2]))
        for pid, ending in self._children.items():
            loop.add_reader(ending, self._bury, pid)

    async def post(self, number: int, message: bytes, *fds: int) -> None:
        while True:
            with contextlib.suppress(BlockingIOError):
                socket.send_fds(self._mailboxes[number], [message], fds)
                return
            await asyncio.sleep(_FULL_MAILBOX_SECONDS)

    def stop(self) -> None:
        self._is_stopping = True
        for pid in self._children:
            os.kill(pid, signal.SIGTERM)

    def wait(self) -> None:
        while self._children:
            os.waitpid(self._children.popitem()[0], 0)

    def _bury(self, pid: int) -> None:
        """What it held is out of reach without it, so the server stops, to be started anew."""
        asyncio.get_running_loop().remove_reader(self._children.pop(pid))
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if not self._is_stopping:
            if code:
                log.error("One of the server's processes ended with status %d, so all of them stop.", code)
                self.has_lost_one = True
            signal.raise_signal(signal.SIGTERM)
