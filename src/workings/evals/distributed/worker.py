"""Runs trials on a worker, against a scratch store. The process serves one evaluation and ends with it."""

import asyncio
import dataclasses
import json
import os
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workings.errors import ConfigError
from workings.evals.distributed.relays import RelayedModel, RelayedPace
from workings.evals.distributed.shipping import Pickled, unpack
from workings.evals.distributed.traces import Finished, read_finished
from workings.evals.fingerprint import suite_hash
from workings.evals.records import Trial
from workings.evals.subjects.choice import Candidate
from workings.evals.suite import Suite
from workings.evals.trial import Setting, run_trial
from workings.isolation.cluster.machine import on_this_worker
from workings.isolation.cluster.peer import CHUNK_BYTES, Peer
from workings.models import ModelInfo, resolve_model
from workings.sandbox import AsyncSandbox
from workings.sandbox.background import background, in_background
from workings.sandbox.snapshots import private_folder
from workings.settings import FILE_NAME, Settings, load_settings
from workings.store import open_store
from workings.trace.origin import is_trial


@dataclass(frozen=True)
class Order:
    """All that a worker needs for an evaluation."""

    settings: Settings
    suite: Pickled
    candidate: Pickled
    shared: Pickled
    """The fields of a `Setting`, but for its store and subject."""
    relayed: ModelInfo | None
    """The model, if the driver asks it."""


class Trials:
    def __init__(self, driver: Peer) -> None:
        self._driver = driver
        self._folder = Path(private_folder())
        self._janitor = _remove_at_death(self._folder)
        self._started: dict[int, int] = {}
        self._handed_over: dict[int, list[str]] = {}

    async def prepare(self, order: Order, name: str) -> set[str]:
        """Gives the names of this machine's environment variables."""
        settings = on_this_worker(order.settings, load_settings())
        os.chdir(self._folder)  # away from any workings.toml
        _put_in_force(dataclasses.replace(settings, home=self._folder / "home", retention_days=None))
        background().backends.worker = name
        self._store, self._relayed = open_store(), order.relayed
        suite: Suite = await self._unpack(order.suite)
        self._tasks = {task.id: task for task in suite.tasks}
        self._candidate: Candidate = await self._unpack(order.candidate)
        self._shared: dict[str, Any] = await self._unpack(order.shared)
        await asyncio.to_thread(self._try_out, suite)
        if not self._candidate.no_code:
            async with AsyncSandbox(**self._shared["sandbox"]):
                pass  # one that cannot start refuses this worker, and not the trials that it would be given
        return set(os.environ)

    async def run(self, key: int, task: str, number: int, tags: list[str]) -> tuple[Trial, list[Finished]]:
        candidate = self._candidate
        if self._relayed:
            candidate = dataclasses.replace(candidate, model=RelayedModel(self._driver, key, self._relayed))
        pace = RelayedPace(self._driver, key, charges=self._relayed is None)
        subject = candidate.subject(self._store, pace)
        setting = dataclasses.replace(Setting(store=self._store, subject=subject, **self._shared), tags=tags)
        self._started[key] = time.time_ns()
        try:
            trial = await run_trial(setting, self._tasks[task], number)
        finally:
            del self._started[key]
        ids = self._handed_over[key] = [*filter(None, [trial.trace_id]), *self._side_runs()]
        return trial, [read_finished(self._store, each) for each in ids]

    async def read_blob(self, sha256: str, offset: int) -> bytes:
        with self._store.blobs.open(sha256) as content:
            content.seek(offset)
            return content.read(CHUNK_BYTES)

    def forget(self, key: int) -> None:
        if ids := self._handed_over.pop(key, None):
            self._store.deletion.delete(ids)

    async def close(self) -> None:
        await in_background(background().backends.close())
        shutil.rmtree(self._folder, ignore_errors=True)

    def _side_runs(self) -> list[str]:
        """Traces that agents made themselves, with `ask` say, and that no running trial can be reading."""
        oldest = min(self._started.values(), default=time.time_ns())
        taken = {each for ids in self._handed_over.values() for each in ids}
        return [
            run.id
            for run in self._store.traces.list(limit=None, until=oldest)
            if run.status != "running" and run.id not in taken and not is_trial(run.tags)
        ]

    async def _unpack(self, packed: Pickled) -> Any:
        copies = {}
        for place, size in packed.files.items():
            copies[place] = Path(tempfile.mkdtemp(dir=self._folder), os.path.basename(place))
            with copies[place].open("wb") as copy:
                for offset in range(0, size, CHUNK_BYTES):
                    copy.write(await self._driver.ask("read_file", place, offset))
        return await asyncio.to_thread(unpack, packed, copies)

    def _try_out(self, suite: Suite) -> None:
        """Finds what this machine lacks before any trial starts."""
        theirs = [t for t in suite.tasks if t.generate and not _is_shipped(t.generate)]
        try:
            if theirs:
                suite_hash(Suite(suite.name, tuple(theirs)))
        except Exception as error:
            raise ConfigError(
                f"{error} A worker gets only the files that a task, or a constant of its module, names by a Path."
            ) from None
        if not self._relayed and self._candidate.names_a_local_model(self._store.settings):
            model = resolve_model(self._candidate.model, self._store.settings)
            self._candidate = dataclasses.replace(self._candidate, model=model)


def _remove_at_death(folder: Path) -> "subprocess.Popen[bytes]":
    """When the driver is killed, Ray kills this process and its children. So an orphan waits for the pipe's end."""
    script = 'exec 3<&0; { read _ <&3; rm -rf -- "$0"; } &'
    janitor = subprocess.Popen(
        ["/bin/sh", "-c", script, folder], stdin=subprocess.PIPE, cwd="/", start_new_session=True
    )
    janitor.wait()
    return janitor


def _is_shipped(function: object) -> bool:
    return str(getattr(function, "__module__", "")).startswith("workings.")


def _put_in_force(settings: Settings) -> None:
    """Sandboxes, tools and the user's own agent each load the settings for themselves."""
    # Lists go in the file: a variable would be split at the comma of an item such as `polars>=1,<2`.
    lists = {name: value for name, value in vars(settings).items() if isinstance(value, tuple)}
    lines = (f"{name} = {json.dumps(items, ensure_ascii=False)}\n" for name, items in lists.items())
    settings.home.mkdir(mode=0o700, exist_ok=True)
    (settings.home / FILE_NAME).write_text("".join(lines), encoding="utf-8")
    for name, value in vars(settings).items():
        os.environ[f"WORKINGS_{name.upper()}"] = "" if value is None or name in lists else str(value)
    os.environ["OTEL_TRACES_EXPORTER"] = "none"  # the driver exports what it stores
