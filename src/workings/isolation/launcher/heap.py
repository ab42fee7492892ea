"""Arranges the template's memory so that a fork shares as much of it as it can."""

import ctypes
import gc

_SIZES = range(16, 513, 16)
_PLUGGED_BYTES = 32 << 10


def prepare_to_fork() -> None:
    # Frozen objects are never visited by the collector, so their pages stay shared.
    gc.collect()
    gc.freeze()
    # Takes up the free slots between old objects: a fork would copy a whole page to use one of them.
    allocate = ctypes.pythonapi.PyObject_Malloc
    allocate.restype, allocate.argtypes = ctypes.c_size_t, (ctypes.c_size_t,)
    for size in _SIZES:
        for _ in range(_PLUGGED_BYTES // size):
            allocate(size)
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
