"""How many sandboxes a machine takes."""

import pytest

from workings import CapacityError
from workings.isolation import capacity


@pytest.mark.parametrize(
    ("backend", "memory_mb", "most"),
    [("namespaces", 2048, 128), ("container", 2048, 16), ("microvm", 2048, 3), ("microvm", 512, 1)],
)
async def test_a_burst_is_held_to_what_its_back_end_will_grow_to(monkeypatch, backend, memory_mb, most):
    monkeypatch.setattr(capacity, "_memory_mb", lambda field: memory_mb)
    places = capacity.Capacity()
    for _ in range(most):
        await places.take(backend, None, 0)
    with pytest.raises(CapacityError, match=f"{most} are live"):
        await places.take(backend, None, 0)
    places.give_back(backend)
    await places.take(backend, None, 0)
