"""The supervisor's children: the Python kernel and shell commands. All that they send is untrusted."""

import contextlib
import os
import signal
import socket
import traceback
from collections.abc import Callable
from dataclasses import dataclass

from . import entries, frames, kernel, strays
from .frames import Message
from .output import OutputPipe, Send
from .poller import Poller
from .tools.relay import REQUEST_VARIABLE, SOCKET_VARIABLE

_KERNEL_FD = 900
"""Far from the low numbers, which code closes and reuses."""
_SURELY_SMALL = frames.MAX_HEADER // 32
"""In characters. JSON takes at most twelve bytes for one."""


@dataclass(frozen=True)
class Context:
    poller: Poller
    send: Send
    finish: Callable[[int, Message, bytes], None]
    confine: Callable[[], None]
    output_bytes: int
    cpus: int


class Child:
    """A process that serves one request at a time, with its output drained."""

    def __init__(self, context: Context, main: Callable[[], object], keep_fd: int | None = None) -> None:
        self.context = context
        self.request: int | None = None
        self.since = strays.now()
        self._pipes = [
            OutputPipe(context.poller, context.send, stream, context.output_bytes)
            for stream in ("stdout", "stderr")
        ]
        try:
            self.pid = os.fork()
            if self.pid == 0:
                self._become(main, keep_fd)
        finally:
            for pipe in self._pipes:
                os.close(pipe.child_end)

    def _become(self, main: Callable[[], object], keep_fd: int | None) -> None:
        try:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.setsid()
            for target, pipe in enumerate(self._pipes, start=1):
                os.dup2(pipe.child_end, target)
            if keep_fd is None:
                os.closerange(3, os.sysconf("SC_OPEN_MAX"))
            else:
                os.dup2(keep_fd, _KERNEL_FD, inheritable=False)
                os.closerange(3, _KERNEL_FD)
                os.closerange(_KERNEL_FD + 1, os.sysconf("SC_OPEN_MAX"))
            self.context.confine()
            main()
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(70)

    def finish(self, result: Message, payload: bytes = b"") -> None:
        request, self.request = self.request, None
        if request is not None:
            for pipe in self._pipes:
                pipe.finish()
            self.context.finish(request, result, payload)

    def signal(self, number: int) -> None:
        with contextlib.suppress(OSError):
            os.kill(self.pid, number)

    def exited(self, exit_code: int) -> None:
        self.finish({"exit_code": exit_code})


class Command(Child):
    def __init__(self, context: Context, request: int, argv: list[str], message: Message) -> None:
        super().__init__(context, lambda: _execute(argv, request, message))
        self.request = request
        for pipe in self._pipes:
            pipe.begin(request, drain=False)


def _execute(argv: list[str], request: int, message: Message) -> None:
    if "entries" in message:
        entries.answer(*message["entries"])
    os.environ.update(message.get("variables", {}))
    if "folder" in message:
        os.chdir(message["folder"])
    if SOCKET_VARIABLE in os.environ:
        os.environ[REQUEST_VARIABLE] = str(request)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(argv[0], argv)
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        os.write(2, os.fsencode(f"{argv[0]}: {'command not found' if missing else error.strerror}\n"))
        os._exit(127 if missing else 126)


class Kernel(Child):
    def __init__(self, context: Context, *, rehearse: bool) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            super().__init__(
                context, lambda: kernel.serve(_KERNEL_FD, context.cpus, rehearse), theirs.fileno()
            )
        self._socket.setblocking(False)
        self._decoder = frames.Decoder()
        self._unsent = bytearray()
        self._fd = self._socket.fileno()
        context.poller.watch(self._fd, self._exchange)

    def begin(self, message: Message, payload: bytes) -> None:
        self.request, self.since = message["id"], strays.now()
        for pipe in self._pipes:
            pipe.begin(message["id"], drain=True)
        self._unsent += frames.encode(message, payload)
        self._flush()

    def exited(self, exit_code: int) -> None:
        self._hang_up()
        self._socket.close()
        super().exited(exit_code)

    def _flush(self) -> None:
        with contextlib.suppress(OSError):
            del self._unsent[: self._socket.send(self._unsent)]
        self.context.poller.watch(self._fd, self._exchange, writable=bool(self._unsent))

    def _exchange(self) -> None:
        if self._unsent:
            self._flush()
        try:
            data = self._socket.recv(1 << 16)
            if not data:
                raise ValueError("the kernel hung up")
            for message, payload in self._decoder.feed(data):
                self._relay(message, payload)
        except BlockingIOError:
            pass
        except (OSError, ValueError):
            self._hang_up()
            self.signal(signal.SIGKILL)

    def _relay(self, message: Message, payload: bytes) -> None:
        # The kernel can speak only for the request that it was given.
        if self.request is None or message.get("id") != self.request:
            return
        if message.get("type") == "result":
            self.finish(
                {"result": _texts(message, "value", "error", "message", "traceback", "lineage")}, payload
            )
        elif message.get("type") == "display":
            shown = _texts(message, "kind", "ending", "saved_as")
            self.context.send({"type": "display", "id": self.request, **shown}, payload)
        else:
            raise ValueError("unknown message")

    def _hang_up(self) -> None:
        self.context.poller.forget(self._fd)


def _texts(message: Message, *keys: str) -> Message:
    texts = {
        key: text.encode(errors="replace").decode()
        for key in keys
        if isinstance(text := message.get(key), str)
    }
    if sum(map(len, texts.values())) > _SURELY_SMALL and len(frames.encode(texts)) > frames.MAX_HEADER // 2:
        raise ValueError("oversized message")
    return texts
