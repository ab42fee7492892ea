"""Listens, and serves until a signal comes. Then requests and runs get their time to end."""

import contextlib
import errno
import ipaddress
import math
import signal
import socket
import sys
from collections.abc import Callable

import uvicorn

from workings.errors import ConfigError
from workings.models.local.machine import memory_bytes, usable_cores
from workings.server import logs
from workings.server.app import create_app
from workings.server.config import Config
from workings.server.siblings import FIRST, Siblings

_BACKLOG = 2048
_BYTES_A_PROCESS = 1 << 30
_MOST = 16
"""Each keeps two more cores busy with its sandboxes, and has connections of its own to the database."""
_KEEP_ALIVE_SECONDS = 75  # longer than a client keeps a connection, or it could reuse one as we close it


def run(config: Config, host: str, port: int, announce: Callable[[str, str], None]) -> None:
    """`announce` gets the server's address, and a link that signs a browser in. No thread may be started before it."""
    siblings = _siblings_for(config)
    app = create_app(config, siblings)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        flag = "--port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "--host"
        raise ConfigError(f"Cannot listen on {host}, port {port}: {cause}. Try another {flag}.") from None
    logs.write_to_stderr(config.log_level)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address, port = listener.getsockname()[:2]
    if not ipaddress.ip_address(address).is_loopback:
        print(
            "Warning: other machines can reach this, and it has no TLS. Put a proxy in front.",
            file=sys.stderr,
        )
    options = uvicorn.Config(
        app,
        ws="none",
        log_config=None,
        log_level="warning",
        server_header=False,
        proxy_headers=False,
        backlog=_BACKLOG,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=math.ceil(config.drain_seconds),
    )
    # Uvicorn raises the signal again when it is done, which would skip the sandboxes' clean-up at exit.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    for_browsers = f"http://localhost:{port}" if ipaddress.ip_address(address).is_unspecified else url
    app.state.shared.address = app.state.shared.address or for_browsers
    siblings.fork()
    app.state.shared.ledger.join(siblings.number)
    try:
        with listener, contextlib.suppress(KeyboardInterrupt):
            if siblings.number == FIRST:
                announce(url, f"{for_browsers}/?key={app.state.shared.keys.link_key}")
            if siblings.number not in siblings.front:
                listener.close()
            _Server(options, siblings).run([listener] if siblings.number in siblings.front else [])
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a sibling's may come late
        siblings.stop()
        siblings.wait()
    if siblings.number != FIRST or siblings.has_lost_one:
        sys.exit(siblings.has_lost_one)


class _Server(uvicorn.Server):
    def __init__(self, options: uvicorn.Config, siblings: Siblings) -> None:
        super().__init__(options)
        self._siblings = siblings

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._siblings.stop()
        await super().shutdown(sockets)


def _siblings_for(config: Config) -> Siblings:
    if sys.platform != "linux":
        return Siblings()
    count = config.workers or max(1, min(usable_cores(), (memory_bytes() or 0) // _BYTES_A_PROCESS, _MOST))
    # Each of these holds for one process's sandboxes.
    return Siblings(1 if config.settings.ray or config.settings.max_sandboxes else count, count)
