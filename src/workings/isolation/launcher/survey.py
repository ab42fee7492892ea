"""Tells the host what an image holds."""

import contextlib
import importlib
import json
import os
import sys
import tempfile
from typing import Any

from . import filters, layout


def main(plan: dict[str, Any]) -> None:
    extra_paths = list(filter(os.path.isdir, [layout.PACKAGES]))
    found = importlib.import_module("workings_guest.survey").describe(*extra_paths)
    found |= {"executable": sys.executable, "extra_paths": extra_paths, "machine": os.uname().machine}
    with contextlib.suppress(FileNotFoundError), open(layout.MANIFEST) as manifest:
        found |= json.load(manifest)
    tempfile.tempdir = layout.DISK
    # The host may have no libseccomp, or another architecture.
    with contextlib.suppress(ImportError, OSError, RuntimeError):
        found["filter"] = filters.namespaced(importlib.import_module("pyseccomp"))
    print(json.dumps(found))
