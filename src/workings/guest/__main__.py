"""Starts the guest by path.

python -I guest survey    imports the libraries once, and prints what this environment holds
python -I guest tools ...  the `tools` command
"""

import importlib
import importlib.util
import json
import os
import sys

PACKAGE = "workings_guest"


def load(module: str) -> object:
    """Imports a module of this folder without putting the folder around it on the path."""
    if PACKAGE not in sys.modules:
        spec = importlib.util.spec_from_file_location(
            PACKAGE, os.path.join(os.path.dirname(__file__), "__init__.py")
        )
        assert spec is not None
        sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{PACKAGE}.{module}")


if __name__ == "__main__":
    sys.path.remove(os.path.dirname(__file__))
    if sys.argv[1:2] == ["tools"]:
        sys.exit(vars(load("tools.command"))["main"](sys.argv[2:]))
    print(json.dumps(vars(load("survey"))["survey"]()))
