"""The process that runs Python cells and keeps their variables."""

import contextlib
import ctypes
import importlib
import json
import os
import signal
import sys
import threading
import types
from typing import Any

from . import displays, failures, figures, frames, installing, values
from .cells import FIRST_CELL, Interpreter
from .contexts import Contexts, forms_of
from .frames import Message
from .tools import client
from .tools.relay import REQUEST_VARIABLE, SOCKET_VARIABLE

_flush_c_streams = ctypes.CDLL(None).fflush if os.name == "posix" else None
_STANDARD_STREAMS = (sys.stdin, sys.stdout, sys.stderr)
"""Kept alive: collecting them would close the descriptors beneath their replacements."""
_THREAD_GRACE = 0.3


def serve(fd: int, cpus: int, rehearse: bool) -> None:
    _leave_the_template(cpus)
    session = Session(fd)
    if rehearse:
        session.rehearse()
    session.serve()
    os._exit(0)


def _leave_the_template(cpus: int) -> None:
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(memoryview(os.urandom(32)).cast("I").tolist())
    if process := sys.modules.get("multiprocessing.process"):
        process.current_process().authkey = os.urandom(32)
    if cpus > 1 and (threadpoolctl := sys.modules.get("threadpoolctl")):
        threadpoolctl.threadpool_limits(cpus)
    if sys.version_info >= (3, 14):
        # The new default's workers cannot see what a cell defined. Code may still choose another.
        contexts = vars(importlib.import_module("multiprocessing.context"))
        contexts["_default_context"]._default_context = contexts["_concrete_contexts"]["fork"]
    os.environ.update(dict.fromkeys(("WORKINGS_CPUS", "POLARS_MAX_THREADS", "RAYON_NUM_THREADS"), str(cpus)))
    sys.argv = [""]
    sys.path.insert(0, "")
    sys.dont_write_bytecode = True
    with contextlib.suppress(AttributeError):
        sys.set_int_max_str_digits(0)


class Session:
    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._pid = os.getpid()
        self._request: int | None = None
        self._interruptible = self._knows_its_memory = False
        self._sending = threading.Lock()
        self._streams: dict[str, Any] = {}
        self._interpreter = Interpreter()
        self._contexts = Contexts()
        displays.connect(self._display)

    def serve(self) -> None:
        decoder = frames.Decoder()
        self._reset_streams()
        while data := os.read(self._fd, 1 << 16):
            for message, payload in decoder.feed(data):
                self._request = message["id"]
                os.environ.update(message["environment"])
                if "memory_mb" in message and not self._knows_its_memory:
                    os.environ["WORKINGS_MEMORY_MB"], self._knows_its_memory = str(message["memory_mb"]), True
                installing.refused = message.get("refused_packages", {})
                if SOCKET_VARIABLE in os.environ:
                    self._offer_tools(message["id"])
                self._send(*self._answer(message, payload.decode(errors="surrogatepass")))

    def _offer_tools(self, request: int) -> None:
        os.environ[REQUEST_VARIABLE] = str(request)
        client.install()
        self._interpreter.ends_tasks_on_error = True

    def rehearse(self) -> None:
        """Copies the pages that almost any first cell writes to, so that the real one need not wait for that."""
        self._answer({"output_bytes": 100}, FIRST_CELL)
        self._interpreter = Interpreter()

    def _answer(self, message: Message, text: str) -> tuple[Message, bytes]:
        self._reset_streams()
        result: Message = {}
        data = b""
        earlier_threads = set(threading.enumerate())
        try:
            try:
                self._interruptible = True
                if "function" in message:
                    data = json.dumps(_call(message["function"], *json.loads(text))).encode()
                else:
                    if "context" in message:
                        _chart_data().watch()
                        with self._contexts.entered(self._interpreter, message["context"]):
                            value = self._interpreter.run(text)
                    else:
                        value = self._interpreter.run(text)
                    result["value"] = displays.present_result(value)
                    data = forms_of(value) if "context" in message else values.as_json(value)
                    figures.show_all()
            finally:
                self._interruptible = False
        except BaseException as error:
            if not (isinstance(error, SystemExit) and error.code in (None, 0)):
                result = failures.describe(error)
            self._show_figures_left(interrupted=isinstance(error, KeyboardInterrupt))
            if isinstance(error, KeyboardInterrupt):
                self._flush_streams()
                _stop_threads(set(threading.enumerate()) - earlier_threads)
        self._flush_streams()
        if os.getpid() != self._pid:
            # The cell forked, and this is the child running off its end.
            os._exit(1 if "error" in result else 0)
        if "context" in message:  # also after an error, since its figures are shown then too
            charts = values.as_json(_chart_data().take())
            data = b'{"forms": %b, "charts": %b}' % (data or b"{}", charts or b"{}")
        limit = min(message["output_bytes"], frames.MAX_HEADER // 40)
        shortened = {key: values.shorten(text, limit) for key, text in result.items() if text is not None}
        shortened["lineage"] = self._interpreter.recorder.report() or ""
        return {"type": "result", **shortened}, data if len(data) <= frames.MAX_PAYLOAD else b""

    def _show_figures_left(self, *, interrupted: bool) -> None:
        with contextlib.suppress(Exception):
            figures.close_all() if interrupted else figures.show_all()

    def _interrupt(self, number: int, frame: types.FrameType | None) -> None:
        if self._interruptible:
            raise KeyboardInterrupt

    def _display(self, message: Message, payload: bytes) -> None:
        if os.getpid() != self._pid or len(payload) > frames.MAX_PAYLOAD:
            return
        # An interrupt in the middle of a frame would garble the channel.
        interruptible, self._interruptible = self._interruptible, False
        try:
            self._send({"type": "display", **message}, payload)
        finally:
            self._interruptible = interruptible

    def _send(self, message: Message, payload: bytes) -> None:
        unsent = memoryview(frames.encode({**message, "id": self._request}, payload))
        with self._sending:
            while unsent:
                unsent = unsent[os.write(self._fd, unsent) :]

    def _reset_streams(self) -> None:
        """Undoes what an earlier cell may have left redirected, closed or ignored."""
        signal.signal(signal.SIGINT, self._interrupt)
        for fd, name in enumerate(("stdin", "stdout", "stderr")):
            # Dropped first: collecting a cell's own wrapper closes the stream beneath it.
            setattr(sys, name, None)
            stream = self._streams.get(name)
            if stream is None:
                os.dup2(fd, self._fd + 1 + fd, inheritable=False)
            else:
                os.dup2(self._fd + 1 + fd, fd)
            if stream is None or _is_closed(stream):
                mode = "w" if fd else "r"
                stream = open(fd, mode, 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
                self._streams[name] = stream
            setattr(sys, name, stream)
            setattr(sys, f"__{name}__", stream)

    def _flush_streams(self) -> None:
        for stream in (sys.stdout, sys.stderr, self._streams["stdout"], self._streams["stderr"]):
            with contextlib.suppress(Exception):
                stream.flush()
        if _flush_c_streams:
            _flush_c_streams(None)


def _chart_data() -> Any:
    return importlib.import_module(".chart_data", __package__)


def _stop_threads(threads: set[threading.Thread]) -> None:
    """An interrupted cell's work must not go on. If one of its threads will not end, the kernel does."""
    for thread in threads:
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit)
        )
    for thread in threads:
        # Daemons are libraries' idle helpers, which end when they next wake.
        if not thread.daemon:
            thread.join(_THREAD_GRACE)
            if thread.is_alive():
                os._exit(1)


def _is_closed(stream: Any) -> bool:
    try:
        return bool(stream.closed)
    except ValueError:  # detached from its buffer
        return True


def _call(function: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    module, _, name = function.rpartition(".")
    return getattr(importlib.import_module(f".{module}", __package__), name)(*arguments, **keywords)
