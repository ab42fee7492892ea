"""Keeps a sandbox and a conversation in step: the user's files go in, and the working folder is stored."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from workings.agent import prompts
from workings.agent.conversation import Conversation
from workings.agent.events import Emit, FileStaged
from workings.agent.guide import Guide
from workings.sandbox import Artifact, AsyncSandbox
from workings.sandbox.profile import FileProfile, profile_file
from workings.store import Store
from workings.trace import keys
from workings.trace.recorder import LiveSpan
from workings.trace.redaction import current_redactor

_FILES_PROFILED = 20
_FILES_NAMED = 100


class Workspace:
    def __init__(self, box: AsyncSandbox, conversation: Conversation, store: Store, keep: bool) -> None:
        """Unless `keep` is set, the conversation is not stored, and cannot be reopened."""
        self.box = box
        self.conversation = conversation
        self.store = store
        self.loaded: set[str] = set()
        """The tables that are in variables of the sandbox."""
        self.given: dict[str, Mapping[str, Any]] = {}
        """Files that the caller put in the sandbox for this run, each with its own read options."""
        self._notice = prompts.VARIABLES_LOST if conversation.turns else ""
        self._keep = keep
        self._restored = False
        self._staged = False

    def take_over(self, loaded: set[str], variables_lost: bool) -> None:
        """For a sandbox that outlived the agent of the turn before."""
        self.loaded, self._notice = loaded, prompts.VARIABLES_LOST if variables_lost else ""

    async def stage(
        self, inputs: Mapping[str, Path], options: Mapping[str, Any], guide: Guide, root: LiveSpan, emit: Emit
    ) -> str:
        """Puts the files in place and profiles the new ones. Gives what the model is to be told."""
        conversation = self.conversation
        self._staged = False
        with root.child("stage files", "staging") as span:
            restored = await self._restore()
            for name, path in inputs.items():
                await self.box.upload(path, name)
            # A sandbox of the caller's own may have been given files directly.
            files = await self.box.files()
            # The stored conversation may have been deleted since its last turn, and its files with it.
            known = [file for file in files if conversation.files.get(file.name) == file.sha256]
            if known:
                await asyncio.to_thread(self._store_contents, known)
            order = {name: place for place, name in enumerate([*inputs, *self.given])}
            new = [f for f in files if f.name in order or conversation.files.get(f.name) != f.sha256]
            new.sort(key=lambda file: order.get(file.name, len(order)))
            for file in new:
                conversation.read_options.pop(file.name, None)
                if own := self.given.get(file.name, options):
                    conversation.read_options[file.name] = dict(own)
            if not await self.apply_read_options(*(file.name for file in new[:1])):
                self._notice = prompts.VARIABLES_LOST
                self.loaded.clear()
            await asyncio.to_thread(self._record, span, [*restored, *new])
            profiles = [await self._profile(file.name, emit) for file in new[:_FILES_PROFILED]]
            others = _names(new[_FILES_PROFILED:])
            if others:
                emit(FileStaged(f"{len(new) - _FILES_PROFILED:,} more", "staged, but not profiled"))
            briefing = guide.briefing(profiles, others, conversation.tables)
            span.set({keys.PROFILE: briefing or None})
        notice, self._notice, self._staged = self._notice, "", True
        return "\n".join(filter(None, (notice, briefing)))

    async def apply_read_options(self, *also: str) -> bool:
        """Gives whether the variables were still there: only the first call after a restart is told."""
        options: dict[str, Any] = {name: {} for name in also} | self.conversation.read_options
        cells = [await self.box.call("tables.set_defaults", name, options[name]) for name in options]
        return all(cell.state_kept for cell in cells)

    async def store_files(self) -> None:
        """Stores the working folder as it is now."""
        if not self._staged:  # a folder that is only half in place must not replace the stored one
            return
        files = await self.box.files()
        changed = [file for file in files if self.conversation.files.get(file.name) != file.sha256]
        if changed:
            await asyncio.to_thread(self._store_contents, changed)
        self.conversation.files = {file.name: file.sha256 for file in files}

    def scrubbed(self, report: str) -> str:
        """With tools, output may hold what the user never showed the model."""
        if self.box._access.gateway is None:
            return report
        return current_redactor(
            known_only=True, personal_data=self.store.settings.redact_personal_data
        ).redact(report)

    def save(self) -> None:
        if self.conversation.turns and self._keep:
            self.conversation.save(self.store)

    async def _restore(self) -> list[Artifact]:
        restored = []
        if not self._restored:
            present = {file.name for file in await self.box.files()}
            for name in sorted(self.conversation.files.keys() - present):
                with self.store.blobs.open(self.conversation.files[name]) as content:
                    restored.append(await self.box.upload(content, name))
            self._restored = True
        return restored

    async def _profile(self, name: str, emit: Emit) -> FileProfile:
        profile = await profile_file(self.box, name, self.conversation.read_options.get(name))
        tables = self.conversation.tables
        self.loaded.discard(name)
        if profile.error:  # reading it may have killed the sandbox
            self.loaded.clear()
        if profile.is_table and name not in tables:
            tables.append(name)
        elif not profile.is_table and name in tables:
            tables.remove(name)
        emit(_announced(profile))
        return profile

    def _record(self, span: LiveSpan, files: Sequence[Artifact]) -> None:
        for file in {file.name: file for file in files}.values():
            options = self.conversation.read_options.get(file.name)
            about = (file.name, file.media_type, file.sha256, file.size)
            span.add_artifact(*about, file.open, "input", read_options=options)

    def _store_contents(self, files: Sequence[Artifact]) -> None:
        for file in files if self._keep else ():
            self.store.blobs.keep(f"conversation:{self.conversation.id}", file.sha256, file.open)


def _names(files: Sequence[Artifact]) -> str:
    names = [repr(file.name) for file in files[:_FILES_NAMED]]
    if len(files) > _FILES_NAMED:
        names.append(f"and {len(files) - _FILES_NAMED:,} more")
    return prompts.MORE_FILES.format(names=", ".join(names)) if names else ""


def _announced(profile: FileProfile) -> FileStaged:
    if profile.error:
        return FileStaged(profile.name, "could not be read", (f"Warning: {profile.error}",))
    summaries, notes = [], []
    for table in profile.tables:
        sheet = f"sheet {table.sheet!r}: " if len(profile.tables) > 1 else ""
        summaries.append(sheet + (table.error or table.shape))
        notes += [f"Cleaned: {sheet}{step}" for step in table.steps]
        notes += [f"Warning: {sheet}{warning}" for warning in table.warnings]
    summary = "; ".join(summaries) or f"{profile.format or profile.kind} file"
    return FileStaged(profile.name, summary, tuple(notes))
