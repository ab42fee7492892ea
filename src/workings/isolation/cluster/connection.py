"""Joins a Ray cluster that is already running. It never starts one."""

import concurrent.futures
import logging
import os
import re
import socket
import threading
from typing import Any

from workings.errors import ConfigError
from workings.extras import require_modules

_ADDRESS = re.compile(r"(\[[0-9a-fA-F:]+\]|[\w.-]+):(\d{1,5})")
_REACH_SECONDS = 5
_JOIN_SECONDS = 45
_TOKEN = "Set RAY_AUTH_MODE=token, and put the cluster's token in RAY_AUTH_TOKEN or ~/.ray/auth_token."
_BECOME_A_NODE = "`ray start --address ADDRESS --num-cpus 0` makes it one that takes no work."
_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # or a call after a shutdown would start a cluster
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or `uv run` would upload the current folder, with any .env
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # or SIGTERM would print a native stack
}

_joining = threading.Lock()
_joined: str | None = None


def connect(address: str) -> Any:
    """The `ray` module, connected. This blocks."""
    global _joined
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    found = _ADDRESS.fullmatch(address)
    if address != "auto" and not (found and 0 < int(found[2]) < 65536):
        raise ConfigError(
            f"A Ray address is the head's HOST:PORT, or auto, not {address!r:.80}. "
            "Run this on a machine of the cluster; ray:// is not supported."
        )
    require_modules("ray", "A cluster", "ray")
    with _joining:
        os.environ.update(_ENVIRONMENT)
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


def _is_elsewhere(ray: Any, address: str) -> bool:
    """A program needs a node's socket. Without one Ray waits, and then ends the process with a native stack."""
    try:
        nodes = ray._raylet.GcsClient(address=address).get_all_node_info(timeout=_REACH_SECONDS).values()
        return not any(
            node.state == node.ALIVE and os.access(node.raylet_socket_name, os.W_OK) for node in nodes
        )
    except Exception:  # joining will say what is wrong
        return False


def _join(ray: Any, address: str) -> None:
    outcome: concurrent.futures.Future[None] = concurrent.futures.Future()

    def join() -> None:
        try:
            if address != "auto" and _is_elsewhere(ray, address):
                raise ConnectionError(
                    f"this machine, with this user, is not one of its nodes. {_BECOME_A_NODE}"
                )
            # Otherwise Ray prints its news of any node on stdout, where results go.
            ray._private.worker._worker_logs_enabled = False
            # Otherwise workers import from the current folder first, which may hold a sandbox's output.
            job = ray.job_config.JobConfig(_client_job=True)
            ray.init(address=address, job_config=job, log_to_driver=False, logging_level=logging.ERROR)
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    # In a thread, so that it can be given up on, and so that Ray leaves the program's signal handlers alone.
    threading.Thread(target=join, name="workings-ray", daemon=True).start()
    if not concurrent.futures.wait([outcome], _JOIN_SECONDS).done:
        raise ConfigError(
            f"Cannot join the Ray cluster at {address} within {_JOIN_SECONDS} s. Is that its head's port, and "
            f"is this machine a part of it? {_BECOME_A_NODE}"
        )
    if error := outcome.exception():
        if re.search("authenticat|token", f"{type(error).__name__} {error}", re.IGNORECASE):
            raise ConfigError(f"The token for the Ray cluster at {address} is missing or wrong. {_TOKEN}")
        raise ConfigError(f"Cannot join the Ray cluster at {address}: {' '.join(str(error).split()):.600}")
