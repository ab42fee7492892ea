"""The guest's side of the faults that an evaluation injects."""

import errno
import os
import sys
import tempfile
import time


class _Missing:
    def __init__(self, name: str) -> None:
        self.name = name

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == self.name:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def remove_libraries(names: list[str]) -> str:
    """Makes them fail to import here, and gives a folder that does the same on another Python's path."""
    folder = os.path.join(tempfile.gettempdir(), ".site")
    os.makedirs(folder, exist_ok=True)
    for name in set(names) - {each.name for each in sys.meta_path if isinstance(each, _Missing)}:
        sys.meta_path.insert(0, _Missing(name))
        for loaded in [module for module in sys.modules if module.partition(".")[0] == name]:
            del sys.modules[loaded]
        with open(os.path.join(folder, f"{name}.py"), "w") as shadow:
            shadow.write(f'raise ModuleNotFoundError("No module named {name!r}")\n')
    return folder


def stall(seconds: float) -> None:
    time.sleep(seconds)


def fail_halfway(path: str) -> None:
    os.truncate(path, os.path.getsize(path) // 2)
    raise OSError(errno.EIO, f"{os.strerror(errno.EIO)} while writing", os.path.basename(path))
