"""Keeps a sandbox and a conversation in step: the user's files go in, and the working folder is stored."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from workings.agent import prompts
from workings.agent.conversation import Conversation
from workings.agent.events import Emit, FileStaged
from workings.agent.guide import Guide
from workings.agent.handover import Handover
from workings.errors import InputError, NotFoundError
from workings.records import InputFile, RecordedRun, Staging
from workings.records.artifact import VARIABLES_FILE
from workings.sandbox import Artifact, AsyncSandbox, saved
from workings.sandbox.profile import FileProfile, profile_file
from workings.sandbox.variables import NOT_KEPT
from workings.store import Store
from workings.trace.recorder import LiveSpan
from workings.trace.redaction import current_redactor

_FILES_PROFILED = 20
_FILES_NAMED = 100


class Workspace:
    def __init__(self, box: AsyncSandbox, conversation: Conversation, store: Store, keep: bool) -> None:
        """Unless `keep` is set, the conversation is not stored, and cannot be reopened."""
        self.box = box
        box.engine.keeps_variables = True
        self.conversation = conversation
        self.store = store
        self.loaded: set[str] = set()
        """The tables that are in variables of the sandbox."""
        self.given: Mapping[str, Mapping[str, Any]] = {}
        """Files that the caller put in the sandbox for this run, each with its own read options."""
        self.read_turns: dict[str, RecordedRun] = {}
        """The earlier turns that the audit has read from the store."""
        self._notice = prompts.VARIABLES_LOST if conversation.turns else ""
        self._keep = keep
        self._restored = False
        self._staged = False
        self._outdated: set[str] | None = None
        """Once the conversation has changed elsewhere: the files in the sandbox that are no longer its own."""

    def take_over(self, handover: Handover) -> None:
        """For a sandbox that outlived the agent of the turn before."""
        self.loaded, self.given = handover.loaded, handover.given
        self._notice = prompts.VARIABLES_LOST if handover.variables_lost else ""

    def catch_up(self) -> None:
        """Takes in the turns that were added or deleted elsewhere since this one's last."""
        mine = self.conversation
        if not self._keep or self.store.conversations.updated(mine.id) == mine.stored_at:
            return
        try:
            stored = Conversation.load(self.store, mine.id)
            outdated = {name for name, sha256 in mine.files.items() if stored.files.get(name) != sha256}
        except NotFoundError:  # the files that are still in the sandbox count as new
            stored, outdated = Conversation(mine.id, read_options=mine.read_options), set()
        mistakes_the_question = mine.waiting_for or stored.waiting_for
        vars(mine).update(vars(stored) | {"instructions": mine.instructions})
        self._outdated, self._restored = outdated | (self._outdated or set()), False
        if mistakes_the_question:
            raise InputError(
                "Nothing was sent: the conversation has changed elsewhere, and this could be taken as the "
                "reply to another question. Read its last turn, then try again."
            )

    async def stage(
        self,
        inputs: Mapping[str, Path],
        options: Mapping[str, Any],
        guide: Guide,
        root: LiveSpan,
        emit: Emit,
        *,
        decides: bool = False,
    ) -> str:
        """Puts the files in place and profiles the new ones. Gives what the model is to be told.

        A step that is suspended stays so if the user `decides` about its call and changes nothing else.
        """
        conversation = self.conversation
        self._staged = False
        with root.begin(Staging(name="stage files")) as span:
            restored = await self._restore(span)
            for name, path in inputs.items():
                await self.box.upload(path, name)
            # A sandbox of the caller's own may have been given files directly.
            files = await self.box.files()
            # The stored conversation may have been deleted since its last turn, and its files with it.
            known = [file for file in files if conversation.files.get(file.name) == file.sha256]
            if known:
                await asyncio.to_thread(self._store_contents, known)
            new, replaced = self._sort_out(files, [*inputs, *self.given], options)
            if new or not (decides and self.box.engine.tools.is_waiting):
                await self._settle_variables(span, new, replaced)
            await asyncio.to_thread(self._record, span, [*restored, *new])
            profiles = [await self._profile(file.name, emit) for file in new[:_FILES_PROFILED]]
            others = _names(new[_FILES_PROFILED:])
            if others:
                emit(FileStaged(f"{len(new) - _FILES_PROFILED:,} more", "staged, but not profiled"))
            about = "\n\n".join(filter(None, (*self._new_databases(emit), others)))
            briefing = guide.briefing(profiles, about, conversation.loadable_tables)
            span.note(Staging(profile=briefing))
        notice, self._notice, self._staged = self._notice, "", True
        return "\n".join(filter(None, (notice, briefing)))

    def _new_databases(self, emit: Emit) -> list[str]:
        told, given = self.conversation.databases, self.box.engine.tools.databases
        new = [database for name, database in given.items() if name not in told]
        for database in new:
            told.append(database.name)
            emit(FileStaged(database.name, "a database, which is only read"))
        gone = [prompts.DATABASE_GONE.format(name=name) for name in told if name not in given]
        return [*(database.describe() for database in new), *gone]

    async def store_variables(self) -> None:
        """Those from before the step that is suspended, for when the decision comes and the sandbox is gone."""
        if self._keep and (file := self.box.engine.tools.saved_variables):
            await asyncio.to_thread(self._store_contents, [file])
            self.conversation.variables = file.sha256

    async def store_last_variables(self) -> None:
        """At the end of a turn, for when the next one comes and the sandbox is gone."""
        if not (self._keep and self._staged) or self.conversation.undecided:
            return
        self.conversation.last_variables, engine = None, self.box.engine
        if engine.life.has_variables and (
            kept := await engine.between_cells(lambda life: life.save_variables())
        ):
            await asyncio.to_thread(self._store_contents, [kept.file])
            self.conversation.last_variables = kept.file.sha256

    def _sort_out(
        self, files: list[Artifact], given: list[str], options: Mapping[str, Any]
    ) -> tuple[list[Artifact], list[str]]:
        """Notes how each new file is read. Gives those, and the names whose earlier results no longer hold."""
        conversation, chosen = self.conversation, self.conversation.read_options
        if options and not given:  # they correct the tables that are there
            given = [name for name in conversation.tables if chosen.get(name) != dict(options)]
        order = {name: place for place, name in enumerate(given)}
        new = [f for f in files if f.name in order or conversation.files.get(f.name) != f.sha256]
        new.sort(key=lambda file: order.get(file.name, len(order)))
        replaced = []
        for file in new:
            earlier = (conversation.files.get(file.name), chosen.get(file.name))
            if earlier[0] or file.name in order:
                chosen.pop(file.name, None)
            if own := self.given.get(file.name, options):
                chosen[file.name] = dict(own)
            is_data = file.name in order or file.name in conversation.tables
            if is_data and earlier[0] and earlier != (file.sha256, chosen.get(file.name)):
                replaced.append(file.name)
        return new, replaced

    async def _settle_variables(self, span: LiveSpan, new: list[Artifact], replaced: list[str]) -> None:
        await self.box.engine.between_cells(lambda life: life.start())  # which undoes a suspended step
        if not await self.apply_read_options(*(file.name for file in new[:1])):
            self._notice = prompts.VARIABLES_LOST
            self.loaded.clear()
        if replaced:
            self.conversation.last_variables = None
            await self._clear_variables(span, prompts.FILES_REPLACED.format(names=_listed(replaced)))
            span.note(Staging(replaced=replaced))
        elif stored := self._stored_variables():
            mirror = self.box.engine.life.mirror
            file = await asyncio.to_thread(saved.fetched, self.store, VARIABLES_FILE, stored[0], mirror)
            missing = await self.box.engine.between_cells(
                lambda life: life.restore_variables(file, stored[1])
            )
            span.note(Staging(variables_kept=missing is not None))
            self.loaded.clear()
            if missing is None:
                self._notice = prompts.VARIABLES_LOST
            elif missing:
                self._notice = NOT_KEPT.format(names=_listed(missing))
            else:
                self._notice = ""
                self.loaded.update(self.conversation.tables)

    def _stored_variables(self) -> tuple[str, str] | None:
        """Those that the sandbox is to get, and the code that they undo."""
        conversation = self.conversation
        if conversation.variables and (call := conversation.awaited_call()):
            return conversation.variables, str(call.arguments.get("code"))
        is_empty = not self.box.engine.life.has_variables
        return (conversation.last_variables, "") if conversation.last_variables and is_empty else None

    async def _clear_variables(self, span: LiveSpan, notice: str) -> None:
        await self.box.engine.between_cells(lambda life: life.clear_variables())
        span.note(Staging(variables_kept=False))
        self._notice = notice
        self.loaded.clear()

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
        for turn in self.conversation.turns[-1:]:
            turn.new_files += [file.name for file in changed if file.name not in self.conversation.files]
        self.conversation.files = {file.name: file.sha256 for file in files}

    def scrubbed(self, report: str) -> str:
        """With tools, output may hold what the user never showed the model."""
        if self.box.engine.tools.gateway is None:
            return report
        return current_redactor(
            known_only=True, personal_data=self.store.settings.redact_personal_data
        ).redact(report)

    def save(self) -> None:
        if self.conversation.turns and self._keep:
            self.conversation.save(self.store)

    def drop_deleted_turns(self) -> None:
        """One that was deleted during this run has been stored again with it."""
        if self._keep and len(self.conversation.turns) > 1:
            traces = [each for turn in self.conversation.turns for each in turn.traces or [""]]
            if self.store.traces.missing(traces):
                self.store.conversations.drop_deleted_turns(self.conversation.id)
            self.store.blobs.collect()  # such as the variables of the turn before

    async def _restore(self, span: LiveSpan) -> list[Artifact]:
        restored = []
        if (outdated := self._outdated) is not None:
            await self.box.engine.between_cells(lambda life: life.remove(sorted(outdated)))
            await self._clear_variables(span, prompts.VARIABLES_LOST if self.conversation.turns else "")
            self._outdated = None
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
        large = self.conversation.large_tables
        large[:] = [each for each in large if each != name] + [name] * profile.is_large
        emit(_announced(profile))
        return profile

    def _record(self, span: LiveSpan, files: Sequence[Artifact]) -> None:
        for file in {file.name: file for file in files}.values():
            options = self.conversation.read_options.get(file.name, {})
            span.add_artifact(InputFile(**vars(file), read_options=options), "input")

    def _store_contents(self, files: Sequence[Artifact]) -> None:
        for file in files if self._keep else ():
            self.store.blobs.keep(f"conversation:{self.conversation.id}", file.sha256, file.open)


def _names(files: Sequence[Artifact]) -> str:
    return prompts.MORE_FILES.format(names=_listed([file.name for file in files])) if files else ""


def _listed(names: Sequence[str]) -> str:
    more = [f"and {len(names) - _FILES_NAMED:,} more"] if len(names) > _FILES_NAMED else []
    return ", ".join([*map(repr, names[:_FILES_NAMED]), *more])


def _announced(profile: FileProfile) -> FileStaged:
    if profile.error:
        return FileStaged(profile.name, "could not be read", (f"Warning: {profile.error}",))
    summaries, notes = [], []
    for table in profile.tables:
        sheet = f"sheet {table.sheet!r}: " if len(profile.tables) > 1 else ""
        summaries.append(sheet + (table.error or table.shape))
        # What the loader drops is told with a figure, since the code may read the file in its own way.
        notes += [f"Warning: {sheet}{each}" for each in table.warnings if not each.startswith("Dropped")]
    summary = "; ".join(summaries) or f"{profile.format or profile.kind} file"
    return FileStaged(profile.name, summary, tuple(notes))
