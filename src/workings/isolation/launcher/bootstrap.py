"""The first program of a container or a virtual machine: takes our code from the host, and runs it."""

import importlib
import marshal
import os
import sys


def read(size: int) -> bytes:
    data = b""
    while len(data) < size:
        data += os.read(0, size - len(data)) or sys.exit("the host hung up")
    return data


if __name__ == "__main__":
    os.write(1, b"W")
    module, plan, files = marshal.loads(read(int.from_bytes(read(4), "big")))
    os.umask(0o022)
    sys.path[0] = "/run/workings"
    for name, content in files.items():
        os.makedirs(os.path.dirname(path := f"{sys.path[0]}/{name}"), exist_ok=True)
        with open(path, "wb") as file:
            file.write(content)
    del files
    importlib.import_module("workings_guest")
    main = importlib.import_module(f"workings_launcher.{module}").main
    del sys.path[0]
    main(plan)
