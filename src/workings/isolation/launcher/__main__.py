"""Starts a template: `python -I launcher STAGE`, with its plan on standard input."""

import importlib
import importlib.util
import json
import os
import sys
from typing import Any


def load(package: str, folder: str, module: str) -> Any:
    """Imports a module of a package by path, without putting the folder around it on the path."""
    if package not in sys.modules:
        spec = importlib.util.spec_from_file_location(package, os.path.join(folder, "__init__.py"))
        assert spec is not None
        sys.modules[package] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{package}.{module}")


def main(stage: str) -> None:
    here = sys.path.pop(0)
    plan = json.loads(os.pread(0, os.fstat(0).st_size, 0))
    backend = load("workings_launcher", here, plan["backend"])
    try:
        if stage == "enter":
            backend.enter(plan)
            # Started anew, so that /proc/self/exe and every mapped library are the read-only copies.
            # Not with -I, which process pools would pass on, and so lose PYTHONPATH.
            os.execv(plan["python"], [plan["python"], "-s", here, "serve"])
    except OSError as error:
        sys.exit(str(error))
    backend.before_imports()
    supervisor = load("workings_guest", plan["guest"], "supervisor")
    load("workings_guest", plan["guest"], "warmup").warm(plan["preloaded"])
    # Only now: added packages are imported in sandboxes, never in the template.
    load("workings_launcher", here, "linux").add_packages(plan["extra_paths"])
    load("workings_launcher", here, "template").serve(plan, backend, supervisor.serve)


if __name__ == "__main__":
    main(sys.argv[1])
