"""Copies a sandbox's files to and from a saved workspace. Both block, so they run on a thread."""

from collections.abc import Collection, Sequence

from workings.sandbox.mirror import Mirror, artifact_of
from workings.sandbox.records import Artifact
from workings.settings import Settings
from workings.store import open_store
from workings.store.workspaces import SavedFile, check_name


def save(settings: Settings, name: str, files: Sequence[Artifact], executable: Collection[str]) -> None:
    check_name(name)
    store = open_store(settings)
    for file in files:
        store.blobs.keep(f"workspace:{name}", file.sha256, file.open)
    store.workspaces.save(name, [SavedFile(f.name, f.sha256, f.size, f.name in executable) for f in files])


def load(settings: Settings, name: str, mirror: Mirror) -> None:
    store = open_store(settings)
    files = store.workspaces.load(name).files
    mirror.check_room(f"The workspace {name!r}", sum(file.size for file in files))
    for file in files:
        with store.blobs.open(file.sha256) as content:
            # Made in a sandbox, so it may be larger than an upload could be.
            snapshot = mirror.snapshot_of_stream(file.name, content, is_upload=False)
        mirror.remember(artifact_of(file.name, snapshot), executable=file.executable)
