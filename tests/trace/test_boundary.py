"""What held a run's code stays on record, and is shown."""

import pytest
from recording import workings

from workings.store import open_store
from workings.trace import keys
from workings.trace.recorder import Recorder

HELD_BY = {keys.BOUNDARY: "podman, runsc", keys.IMAGE: "sha256:" + "ab" * 8, keys.WORKER: "worker-7"}


@pytest.mark.parametrize("store_content", [True, False])
def test_show_names_the_boundary_the_image_and_the_worker(monkeypatch, capsys, store_content):
    monkeypatch.setenv("WORKINGS_STORE_CONTENT", str(store_content))
    with Recorder(open_store()).start("ask", "agent") as root:
        root.child("python", "execution", {keys.CODE: "1"} | HELD_BY).end()
    shown = workings(monkeypatch, capsys, "show", "last").stdout
    assert [value for value in HELD_BY.values() if value not in shown] == []
