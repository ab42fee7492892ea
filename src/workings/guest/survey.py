"""Describes this Python environment, and fills the caches that a read-only jail could not."""

import contextlib
import importlib.metadata
import importlib.util
import os
import platform
import site
import sys
from typing import Any

from .warmup import warm

_OFTEN_IMPORTED = ("sklearn.linear_model", "statsmodels.api", "sympy", "openpyxl")


def survey() -> dict[str, Any]:
    with contextlib.redirect_stdout(sys.stderr):
        uncompiled = [name for name in _OFTEN_IMPORTED if _lacks_bytecode(name.partition(".")[0])]
        warm()
        for name in uncompiled:
            with contextlib.suppress(Exception):
                importlib.import_module(name)
    return describe()


def describe(*extra_paths: str) -> dict[str, Any]:
    site_folders = [folder for folder in site.getsitepackages() if os.path.isdir(folder)]
    installed = importlib.metadata.distributions(path=[*site_folders, *extra_paths])
    return {
        "python": platform.python_version(),
        "prefixes": sorted({sys.prefix, sys.base_prefix, sys.base_exec_prefix}),
        "site_folders": site_folders,
        "libraries": dict(sorted((found.name.lower(), found.version) for found in installed if found.name)),
    }


def _lacks_bytecode(package: str) -> bool:
    spec = importlib.util.find_spec(package)
    return bool(spec and spec.cached and not os.path.exists(spec.cached))
