"""Starts sandboxes under several settings, and prints where each ran or why it did not."""

import json
import os

from workings import Sandbox, WorkingsError

live = []


def placed(**settings):
    os.environ.update({f"WORKINGS_{name.upper()}": value for name, value in settings.items()})
    try:
        live.append(box := Sandbox())
        assert box.run("6 * 7").value == "42"
        return [box.info.worker, box.info.isolation]
    except WorkingsError as error:
        return f"{type(error).__name__}: {error}"
    finally:
        for name in settings:
            del os.environ[f"WORKINGS_{name.upper()}"]


seen = {
    "landlock": [placed(isolation="landlock") for _ in range(3)],
    "floor": placed(weakest_isolation="container", container_engine="/no/engine", microvm_accelerator="none"),
    "cap": placed(max_sandboxes="3", sandbox_wait="0"),
}
print(json.dumps(seen))
