"""What `workings doctor` finds out, by trying each part for real."""

import dataclasses
import hashlib
import io
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from workings.errors import IsolationError, WorkingsError
from workings.isolation.backend import SandboxInfo
from workings.isolation.placement import LEVELS, Placement
from workings.isolation.remedies import remedy
from workings.sandbox import Sandbox
from workings.settings import Settings
from workings.store import Store, open_store

_DATA_LIBRARIES = ("pandas", "matplotlib", "openpyxl", "pyarrow", "charset-normalizer")
_TOO_BIG_FOR_A_ROW = 1 << 17


@dataclass(frozen=True)
class Finding:
    part: str
    name: str
    works: bool
    detail: str


def check_sandboxes(settings: Settings, say: Callable[[str], None]) -> tuple[list[Finding], str | None]:
    """The findings, and the name of the one that these settings would use."""
    try:
        placement = Placement(settings)
    except WorkingsError as error:
        return [Finding("settings", "for sandboxes", False, str(error))], None
    findings, working = [], {}
    if settings.ray:
        say(f"Joining the cluster at {settings.ray}...")
        findings.append(cluster := _check_cluster(settings.ray))
        if not cluster.works:
            return findings, None
    for level, trial in _trials(placement):
        say(f"Trying {level}...")
        try:
            working[level] = _try(trial)
            detail = _describe(working[level])
        except WorkingsError as error:
            detail = _explain(error, trial)
        if settings.weakest_isolation in LEVELS[LEVELS.index(level) + 1 :]:
            detail += f" Not allowed: weakest_isolation is {settings.weakest_isolation}."
        findings.append(Finding("isolation", level, level in working, detail))
    chosen = next(
        (level for level in map(placement.level_of, placement.candidates) if level in working), None
    )
    if working:
        findings.append(_check_libraries(working[chosen or next(iter(working))]))
    return findings, chosen


def _trials(placement: Placement) -> Iterator[tuple[str, Settings]]:
    """The settings that would give each level, were it allowed."""
    settings, accelerator = placement.settings, placement.microvm_accelerator
    base = dataclasses.replace(settings, weakest_isolation=LEVELS[0], network=(), spare_sandboxes=0)
    named = settings.container_runtime
    plain, gvisor = ("", named) if Placement.is_gvisor(named) else (named, "runsc")
    for name in ("namespaces", "landlock"):
        yield name, dataclasses.replace(base, isolation=name)
    yield "container", dataclasses.replace(base, isolation="container", container_runtime=plain)
    yield "gvisor", dataclasses.replace(base, isolation="container", container_runtime=gvisor)
    yield "microvm", dataclasses.replace(base, isolation="microvm", microvm_accelerator=accelerator)


def _try(settings: Settings) -> SandboxInfo:
    with Sandbox(_settings=settings) as box:
        if (cell := box.run("6 * 7")).data != 42:
            raise WorkingsError(f"It starts, but does not run code: {cell.output}")
        return box.info


def _explain(error: WorkingsError, settings: Settings) -> str:
    if not (isinstance(error, IsolationError) and error.causes):
        return str(error)
    cause = "; ".join(error.causes.values()).rstrip(".")
    # A remedy is read from this machine, so it says nothing of a worker.
    return f"{cause}. {'' if settings.ray else remedy(settings.isolation, cause)}".strip()


def _describe(info: SandboxInfo) -> str:
    return (
        "Weaker than namespaces: see docs/security.md. " * info.weaker
        + f"On {info.worker}. " * bool(info.worker)
        + f"With {info.boundary}. " * bool(info.boundary)
        + f"Enforces: {', '.join(sorted(info.enforces))}."
    )


def _check_libraries(info: SandboxInfo) -> Finding:
    missing = [name for name in _DATA_LIBRARIES if name not in info.libraries]
    mend = "Install the `data` extra" + ", and prepare the image again" * bool(info.image)
    detail = f"Missing {', '.join(missing)}. {mend}." if missing else "Installed."
    return Finding("libraries", "for data files and charts", not missing, detail)


def _check_cluster(address: str) -> Finding:
    from workings.sandbox.background import background, run_sync

    try:
        workers = run_sync(background().backends.cluster(address)).workers.ready
    except WorkingsError as error:
        return Finding("cluster", address, False, str(error))
    return Finding("cluster", address, True, f"Workers: {', '.join(worker.name for worker in workers)}.")


def check_store(settings: Settings) -> Iterator[Finding]:
    name = "on PostgreSQL" if settings.database_url else str(settings.home)
    try:
        store = open_store(settings)
    except WorkingsError as error:
        yield Finding("store", name, False, str(error))
        return
    if settings.database_url:
        yield Finding("store", store.place, True, "Opens.")
    else:
        yield Finding("store", name, True, "Opens. Set WORKINGS_HOME to keep traces elsewhere.")
    if settings.blob_url:
        try:
            _store_and_delete(store)
        except WorkingsError as error:
            yield Finding("store", "for large files", False, str(error))
        else:
            yield Finding("store", "for large files", True, "A file was stored, read and deleted.")


def _store_and_delete(store: Store) -> None:
    content = os.urandom(_TOO_BIG_FOR_A_ROW)
    sha256 = hashlib.sha256(content).hexdigest()
    try:
        store.blobs.keep(sha256, sha256, lambda: io.BytesIO(content))
        if store.blobs.read(sha256) != content:
            raise WorkingsError("A file that was stored came back changed.")
    finally:
        store.blobs.release(sha256)
    store.blobs.collect()
