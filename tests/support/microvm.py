"""A real micro-VM's image, in a cache of its own. The machines are emulated, so that all hosts test the same."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from support.containers import data_library_paths

from workings import IsolationError, Sandbox
from workings.isolation.microvm import image as microvm_image
from workings.isolation.microvm.kernel import find_kernel
from workings.isolation.placement import Placement, host_runtime
from workings.sandbox.background import background, run_sync
from workings.settings import load_settings


def kernel():
    """Debian's package, unpacked in $TEST_SERVERS/kernel or installed."""
    unpacked = Path(os.environ.get("TEST_SERVERS", "/nowhere"), "kernel")
    try:
        return str(find_kernel(str(unpacked) if unpacked.exists() else "").path)
    except IsolationError as error:
        pytest.fail(f"The micro-VM's tests need a kernel: {error}.")


@contextlib.contextmanager
def prepared_microvm():
    """Yields the variables that make `isolation="microvm"` work. TEST_MICROVM_CACHE keeps the image for reruns."""
    with tempfile.TemporaryDirectory(prefix="microvm") as folder:
        cache = Path(os.environ.get("TEST_MICROVM_CACHE", folder))
        with contextlib.suppress(OSError):  # saves surveying the environment again
            shutil.copytree(load_settings().cache / "runtimes", cache / "runtimes")
        variables = {
            "WORKINGS_CACHE": str(cache),
            "WORKINGS_MICROVM_KERNEL": kernel(),
            "WORKINGS_MICROVM_ACCELERATOR": "emulation",
            "WORKINGS_SPARE_SANDBOXES": "0",
        }
        try:
            with pytest.MonkeyPatch.context() as patch:
                for name, value in variables.items():
                    patch.setenv(name, value)
                _prepare(Placement(load_settings()))
            yield variables
        finally:
            run_sync(background().backends.close())


def _prepare(placement):
    try:
        microvm_image.open_image(placement)
    except IsolationError:
        runtime = host_runtime(placement)
        microvm_image.build_image(placement, runtime, data_library_paths(runtime), lambda _: None)
    with Sandbox(isolation="microvm"):  # boots and saves the machine
        pass
