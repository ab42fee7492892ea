"""The code that the host sends into a container or a virtual machine, so that no image has to hold it."""

import functools
import hashlib
import importlib.machinery
import importlib.util
import marshal
import sys
from typing import Any

from workings.isolation.runtime import GUEST, LAUNCHER

BOOTSTRAP = (LAUNCHER / "bootstrap.py").read_text(encoding="utf-8")
"""For `python -s -c`. It reads a shipment from its standard input."""

_ANY_PYTHON = 2
"""A version of the marshal format that all of them read."""
_NEVER_STALE = (1).to_bytes(4, "little") + bytes(8)
_NEEDED_TO_START = ("guest", "tools", "launcher")


def shipment(module: str, plan: dict[str, Any]) -> bytes:
    """Has the bootstrap call `main(plan)` of a module of the launcher."""
    return framed((module, plan, _files()))


def framed(value: Any) -> bytes:
    data = marshal.dumps(value, _ANY_PYTHON)
    return len(data).to_bytes(4, "big") + data


@functools.cache
def sources_digest() -> str:
    sources = sorted((name, content) for name, content in _files().items() if name.endswith(".py"))
    return hashlib.sha256(marshal.dumps(sources, _ANY_PYTHON)).hexdigest()


@functools.cache
def _files() -> dict[str, bytes]:
    files = {}
    for package, folder in (("workings_guest", GUEST), ("workings_launcher", LAUNCHER)):
        for path in folder.rglob("*.py"):
            inside = (package / path.parent.relative_to(folder)).as_posix()
            files[f"{inside}/{path.name}"] = path.read_bytes()
            if path.parent.name in _NEEDED_TO_START:
                # Saves compiling at each start. Another version of Python passes it over.
                code = importlib.machinery.SourceFileLoader(path.stem, str(path)).get_code(path.stem)
                name = f"{inside}/__pycache__/{path.stem}.{sys.implementation.cache_tag}.pyc"
                files[name] = importlib.util.MAGIC_NUMBER + _NEVER_STALE + marshal.dumps(code)
    return files
