"""Joins a Ray cluster that is already running. It never starts one."""

import concurrent.futures
import importlib.util
import logging
import os
import re
import socket
import threading
from typing import Any

from workings.errors import ConfigError

_ADDRESS = re.compile(r"(\[[0-9a-fA-F:]+\]|[\w.-]+):(\d{1,5})")
_REACH_SECONDS = 5
_JOIN_SECONDS = 45
_TOKEN = "Set RAY_AUTH_MODE=token, and put the cluster's token in RAY_AUTH_TOKEN or ~/.ray/auth_token."

_joining = threading.Lock()
_joined: str | None = None


def connect(address: str) -> Any:
    """The `ray` module, connected. This blocks."""
    global _joined
    found = _ADDRESS.fullmatch(address)
    if address != "auto" and not (found and 0 < int(found[2]) < 65536):
        raise ConfigError(
            f"A Ray address is the head's HOST:PORT, or auto, not {address!r:.80}. "
            "Run this on a machine of the cluster; ray:// is not supported."
        )
    if importlib.util.find_spec("ray") is None:
        raise ConfigError("A cluster needs the 'ray' extra: pip install 'workings[ray]'")
    with _joining:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"  # or a call after a shutdown would start a cluster
        if found and address != _joined:
            _reach(found[1].strip("[]"), int(found[2]))
        import ray

        if not ray.is_initialized():
            _join(ray, address)
        elif address not in ("auto", _joined, current := ray.get_runtime_context().gcs_address):
            raise ConfigError(f"This program is on the Ray cluster at {current}, and can be on only one.")
        _joined = address
        return ray


def _reach(host: str, port: int) -> None:
    """Ray itself would go on trying for minutes."""
    try:
        socket.create_connection((host, port), _REACH_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise ConfigError(
            f"No Ray cluster answers at {host}:{port} ({error}). Start one with `ray start --head`."
        ) from None


def _join(ray: Any, address: str) -> None:
    outcome: concurrent.futures.Future[None] = concurrent.futures.Future()

    def join() -> None:
        try:
            ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    # In a thread, so that it can be given up on, and so that Ray leaves the program's signal handlers alone.
    threading.Thread(target=join, name="workings-ray", daemon=True).start()
    if not concurrent.futures.wait([outcome], _JOIN_SECONDS).done:
        raise ConfigError(
            f"Cannot join the Ray cluster at {address} within {_JOIN_SECONDS} s. Is that its head's port, and "
            "is this machine a part of it? `ray start --address ADDRESS --num-cpus 0` makes it one."
        )
    if error := outcome.exception():
        if re.search("authenticat|token", f"{type(error).__name__} {error}", re.IGNORECASE):
            raise ConfigError(f"The token for the Ray cluster at {address} is missing or wrong. {_TOKEN}")
        raise ConfigError(f"Cannot join the Ray cluster at {address}: {' '.join(str(error).split()):.600}")
