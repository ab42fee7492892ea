"""A real Podman with a store of its own, and an image copied from this machine. Nothing is pulled."""

import contextlib
import importlib.metadata
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from workings.isolation import container_image
from workings.isolation.contents import contents
from workings.isolation.placement import Placement, host_runtime
from workings.sandbox.background import background, run_sync
from workings.settings import load_settings

RUNTIMES = {"runc": "runc", "gvisor": "runsc"}
# Stands in for the program, so that no variable is needed to keep a test out of the machine's own store.
PODMAN = (
    '#!/bin/sh\nexec podman --root {0}/images --runroot {0}/run --tmpdir {0}/tmp --events-backend none "$@"\n'
)


@contextlib.contextmanager
def private_podman():
    """Yields the program."""
    for program in ("podman", *RUNTIMES.values()):
        if not shutil.which(program):
            pytest.fail(f"The container tests need {program}. Install Debian's package of that name.")
    with tempfile.TemporaryDirectory(prefix="podman") as folder:
        program = Path(folder, "podman")
        program.write_text(PODMAN.format(folder))
        program.chmod(0o755)
        try:
            yield str(program)
        finally:
            subprocess.run([program, "rm", "--all", "--force"], capture_output=True)
            subprocess.run(["umount", f"{folder}/images/overlay"], capture_output=True)


@contextlib.contextmanager
def prepared_containers():
    """Yields the variables that make `isolation="container"` work."""
    with private_podman() as program:
        copy_data_libraries(program)
        try:
            # Spares would import the data libraries for each test, which takes longer than most tests do.
            yield {"WORKINGS_CONTAINER_ENGINE": program, "WORKINGS_SPARE_SANDBOXES": "0"}
        finally:
            run_sync(background().backends.close())


def copy_data_libraries(program):
    placement = Placement(load_settings(container_engine=program, python=sys.executable))
    runtime = host_runtime(placement)
    container_image.copy_environment(placement, runtime, data_library_paths(runtime), lambda _: None)


def data_library_paths(runtime):
    site, wanted = (
        sysconfig.get_path("purelib") + "/",
        _installed_files("workings[data]", "pyseccomp", "requests"),
    )
    return [
        path
        for path in contents(runtime)
        if not path.startswith(site) or (_source_of(path) in wanted and "/tests/" not in path)
    ]


def containers_of(program):
    listing = subprocess.check_output([program, "ps", "--all", "--format={{.Names}}"], text=True)
    return listing.split()


def _source_of(path):
    folder, is_bytecode, name = path.partition("/__pycache__/")
    return f"{folder}/{name.partition('.')[0]}.py" if is_bytecode else path


def _installed_files(*requirements):
    """Of these and what they need. The rest of the developer's environment would double the image."""
    pending = [Requirement(each) for each in requirements]
    seen, files = set(), set()
    while pending:
        if (wanted := pending.pop()).name in seen:
            continue
        seen.add(wanted.name)
        found = importlib.metadata.distribution(wanted.name)
        needs = [Requirement(each) for each in found.requires or ()]
        if wanted.extras:
            pending += [r for r in needs if r.marker and r.marker.evaluate({"extra": min(wanted.extras)})]
        else:
            pending += [r for r in needs if not r.marker or r.marker.evaluate({"extra": ""})]
            files |= {os.path.normpath(found.locate_file(file)) for file in found.files}
    return files
