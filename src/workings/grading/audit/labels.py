"""Notices a figure that the answer gives to one row, column or caption and the output to another."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from workings.grading.audit.evidence import Sighting, Source
from workings.grading.audit.index import SizeIndex
from workings.grading.audit.mentions import Mention
from workings.grading.audit.outputs import Cell
from workings.grading.audit.precision import Interval
from workings.grading.audit.words import Words, mentions, words_of

Axis = Literal["row", "column", "caption"]

_AXES: tuple[Axis, ...] = ("row", "column", "caption")
_MOST_RIVALS = 20
"""Looked at for one word. The bound keeps the work linear."""

# An answer says "the highest" or "in total" of any figure, whatever the output called it.
_LOOSE_WORDS = words_of(
    "max min total count percent value result data all no yes true false first last top name"
)


@dataclass(frozen=True)
class Mismatch:
    own: str
    named: str
    rival: Cell


@dataclass
class _Peers:
    """The cells that differ from each other on one axis only."""

    axis: Axis
    cells: list[Cell] = field(default_factory=list)

    def label(self, cell: Cell) -> str:
        return {"row": cell.row, "column": cell.column, "caption": cell.caption}[self.axis]

    @cached_property
    def _by_rarest_word(self) -> dict[str, list[Cell]]:
        labels = [words_of(self.label(cell)) for cell in self.cells]
        counts = Counter(word for label in labels for word in label)
        found = defaultdict(list)
        for cell, label in zip(self.cells, labels, strict=True):
            if label:
                found[min(label, key=lambda word: (counts[word], word))].append(cell)
        return found

    def named_in(self, text: Words, own: Words) -> Iterator[Cell]:
        """The peers for which the text has every word that sets them apart from `own`."""
        for word in sorted(text):
            for cell in self._by_rarest_word.get(word, [])[:_MOST_RIVALS]:
                difference = words_of(self.label(cell)) - own
                if difference and difference <= text:
                    yield cell


class LabelCheck:
    def __init__(self, stated: list[Mention]) -> None:
        self._stated = SizeIndex((mention.figure.value, mention) for mention in stated)
        self._peers: dict[Source, dict[Hashable, _Peers]] = {}

    def mismatch(self, mention: Mention, sighting: Sighting) -> Mismatch | None:
        if sighting.cell.in_label or not mention.clause:
            return None
        for axis in _AXES:
            peers = self._peers_in(sighting.source)[_key(sighting.cell, axis)]
            if len(peers.cells) > 1 and (found := self._on_axis(mention, sighting, peers)):
                return found
        return None

    def _on_axis(self, mention: Mention, sighting: Sighting, peers: _Peers) -> Mismatch | None:
        own = words_of(peers.label(sighting.cell))
        # A rival in the figure's own clause outweighs the right label further off. One further off does not.
        scopes = (
            (words_of(mention.clause), words_of(mention.neighbourhood)),
            (words_of(mention.before), mention.context),
        )
        for naming, excusing in scopes:
            for rival in peers.named_in(naming, own):
                theirs = words_of(peers.label(rival))
                if not own - theirs or mentions(excusing, own - theirs) or theirs - own <= sighting.label:
                    continue
                if rival.figure.value in mention.interval:
                    return None
                if self._is_convincing(mention, peers, rival, theirs - own, near=naming is scopes[0][0]):
                    return Mismatch(_tidy(peers.label(sighting.cell)), _tidy(peers.label(rival)), rival)
        return None

    def _is_convincing(
        self, mention: Mention, peers: _Peers, rival: Cell, name: Words, *, near: bool
    ) -> bool:
        """Whether the rival's name is there to describe this figure."""
        quoting = self._quoting(rival)
        if any(
            mentions(words_of(other.neighbourhood), name) for other in quoting if _together(other, mention)
        ):
            return False  # The sentence gives the rival its own figure.
        if peers.axis == "row" and not name <= _LOOSE_WORDS:
            return True
        # Measures go by many names, so ask for the other half of a swap.
        return near and any(not mentions(words_of(other.neighbourhood), name) for other in quoting)

    def _quoting(self, cell: Cell) -> list[Mention]:
        """The figures in the answer that state this cell's value."""
        value = cell.figure.value
        return [
            mention
            for size in (value, value * 100)
            for mention in self._stated.within(Interval(abs(size) * 0.95, abs(size) * 1.05))
            if size in mention.interval
        ]

    def _peers_in(self, source: Source) -> dict[Hashable, _Peers]:
        if source not in self._peers:
            groups: dict[Hashable, _Peers] = {}
            for cell in source.cells:
                for axis in () if cell.in_label else _AXES:
                    key = _key(cell, axis)
                    if key not in groups:
                        groups[key] = _Peers(axis)
                    groups[key].cells.append(cell)
            self._peers[source] = groups
        return self._peers[source]


def _key(cell: Cell, axis: Axis) -> Hashable:
    if axis == "row":
        return axis, cell.table, cell.column if cell.in_grid else ""
    return (axis, cell.line) if axis == "column" else (axis, cell.row, cell.column)


def _together(one: Mention, other: Mention) -> bool:
    return one.sentence_start == other.sentence_start


def _tidy(label: str) -> str:
    return " ".join(label.split()).strip(" :=-,'\"{}()[]")
