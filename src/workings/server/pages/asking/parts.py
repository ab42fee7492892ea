"""A conversation's page as parts. A part's key changes with its content, so a page asks only for new ones."""

import asyncio
import contextlib
import hashlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from markupsafe import Markup

from workings.errors import NotFoundError
from workings.render.pages import render_template
from workings.sandbox.profile import FileProfile
from workings.server.pages.answers import answer_view, served_files
from workings.server.pages.asking import turns
from workings.server.pages.asking.live import Block, Live
from workings.server.pages.asking.records import Data, Thread
from workings.server.pages.asking.uploads import Uploads
from workings.server.state import State
from workings.store.traces import TraceSummary
from workings.trace.runs import load_run

_TURNS_SHOWN = 20
_ENDINGS = ("answered", "needs_input", "out_of_budget", "cancelled", "failed", "running")


@dataclass(frozen=True)
class Part:
    key: str
    html: Markup | None
    """None if the page has it."""


@dataclass
class Parts:
    """`read` blocks, so it runs in a thread."""

    thread: Thread
    have: Collection[str] = ()
    regions: dict[str, list[Part]] = field(default_factory=lambda: {"turns": [], "files": []})
    title: str = ""
    after: str = ""
    """The last turn, which a form must name."""
    doing: str = ""
    version: int = -1
    is_busy: bool = False
    """More will come without the user doing anything."""
    is_running: bool = False
    prompt: str = "Ask a question about your files"
    earlier: int = 0
    """Turns that are left out."""

    def read(self, now: "Now", everything: bool = False) -> None:
        thread, live = self.thread, now.live
        record, files, turns = thread.record(), thread.files(), thread.turns()
        turns = [turn for turn in turns if not (live and turn.id == live.trace_id)]
        self.title = thread.title(record, turns) if record else ""
        self.after = turns[-1].id if turns else ""
        for place, turn in enumerate(turns):
            its_files = [file for file in files if file["turn"] == turn.id]
            about = (turn.id, turn.status, *(bool(file["profile"]) for file in its_files))
            if everything or place >= len(turns) - _TURNS_SHOWN or _key(*about) in self.have:
                self._add("turns", about, partial(self._turn, turn, its_files))
            else:
                self.earlier += 1
        if turns or live:
            self.prompt = "Ask a follow-up"
        if live:
            self._running(now, live)
        elif record:
            self._next(record, turns[-1] if turns else None)
        for file in files:
            if file["turn"] is None and file["id"] not in now.taken:
                reading = file["id"] in now.reading and not file["profile"]
                self.is_busy |= reading
                about = (file["id"], reading, bool(file["profile"]), file["choices"])
                self._add("files", about, partial(self._file, file, reading))

    def _running(self, now: "Now", live: Live) -> None:
        self.doing, self.version, self.is_busy, self.is_running = now.doing, now.version, True, True
        self.title = self.title or live.question[:120]
        self._add("turns", (live.id,), partial(self._html, "asked", question=live.question))
        for block in now.blocks:
            self._add("turns", (live.id, block.version), partial(self._block, live, block))
        self._add("turns", (live.id, "stop"), partial(self._html, "stop", run=live.id))

    def _next(self, record: Data, last: TraceSummary | None) -> None:
        if record["unsent"] or record["problem"]:
            about = (record["unsent"], record["problem"], self.after)
            self._add("turns", about, partial(self._html, "unsent", record=record))
        if last is None or last.status == "answered":
            return
        if last.status == "running":
            self.is_busy = True
        elif last.status != "needs_input":
            if not record["unsent"]:
                self._add("turns", (last.id, "again"), partial(self._again, last))
        elif calls := self.thread.open_calls(last, self.thread.conversation()):
            self.prompt = "Or say what to do instead"
            self._add("turns", (last.id, "decide"), partial(self._html, "decide", calls=calls))
        else:
            self.prompt = "Your reply"

    def _add(self, region: str, about: Sequence[object], render: Callable[[], Markup]) -> None:
        key = _key(*about)
        with contextlib.suppress(NotFoundError):  # its trace was deleted just now
            self.regions[region].append(Part(key, None if key in self.have else render()))

    def _html(self, part: str, **values: Any) -> Markup:
        here = f"/ask/{self.thread.id}"
        return Markup(render_template("site/ask_part.html", part=part, here=here, after=self.after, **values))

    def _turn(self, turn: TraceSummary, files: list[Data]) -> Markup:
        run, note = load_run(self.thread.store, turn.id), self.thread.note(turn.id)
        return self._html(
            "turn",
            turn=turn,
            ending=turn.status if turn.status in _ENDINGS and not note["interrupted"] else "interrupted",
            question=run.decision.capitalize() if run.decision else run.question,
            said=run.answer,
            calls=note["calls"],
            files=list(map(_with_profile, files)),
            view=answer_view(self.thread.store, run),
        )

    def _again(self, turn: TraceSummary) -> Markup:
        return self._html("again", question=load_run(self.thread.store, turn.id).question)

    def _block(self, live: Live, block: Block) -> Markup:
        return self._html("block", block=block, files=served_files(live.trace_id or "", block.artifacts))

    def _file(self, file: Data, reading: bool) -> Markup:
        return self._html("file", file=_with_profile(file), reading=reading)


class Now:
    """What is only in memory, copied at one moment on the event loop."""

    def __init__(self, state: State, thread: Thread) -> None:
        turn = turns.running(state, thread)
        self.live = live = turn.live if turn else None
        self.blocks = list(live.blocks) if live else []
        self.doing, self.version = (live.doing, live.version) if live else ("", -1)
        self.taken = {file["id"] for file in turn.files} if turn else set()
        self.reading = set(state.part(Uploads).reading)


async def parts_of(
    state: State, thread: Thread, *, have: Collection[str] = (), everything: bool = False
) -> Parts:
    while True:
        parts, now = Parts(thread, have), Now(state, thread)
        await asyncio.to_thread(parts.read, now, everything)
        if Now(state, thread).live is now.live:  # or a turn began or ended meanwhile, and the parts disagree
            return parts


def _with_profile(file: Data) -> Data:
    return file | {"profile": file["profile"] and FileProfile.model_validate(file["profile"])}


def _key(*about: object) -> str:
    return hashlib.sha256(ascii(about).encode()).hexdigest()[:12]
