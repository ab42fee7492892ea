"""An answer that is JSON is audited as the sentences that it stands for.

Read as it is, `[120,340]` would be one figure, and nothing would say which row a number belongs to.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TypeGuard

from workings.records import Claim, RecordedRun

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[\[\]{}]|[^\s\[\]{},:"]+')
_PIECE = re.compile(r"(?:\\u[0-9a-fA-F]{4}|\\.)|[^\\]+")
_NAME = re.compile(r"[^\W\d][\w &'-]*|\d{4}(?:-\d\d){0,2}")
_LONGEST_NAME, _LONGEST_LABEL = 80, 40
_NAMING_LABELS = 3


@dataclass
class _Scalar:
    written: str
    start: int

    @property
    def is_text(self) -> bool:
        return self.written.startswith('"')

    @property
    def is_label(self) -> bool:
        return self.is_text and len(self.written) <= _LONGEST_LABEL


_Members = list[tuple[str, "_Scalar | _Members"]]
"""Of an object, or of an array, whose keys are empty."""


@dataclass
class _Prose:
    pieces: list[str] = field(default_factory=list)
    length: int = 0
    stretches: list[tuple[int, int, int, int]] = field(default_factory=list)
    """The start and end of each piece of a value here, and then in the JSON."""

    def add(self, text: str) -> None:
        self.pieces.append(text)
        self.length += len(text)

    def add_value(self, value: _Scalar) -> None:
        inside = value.written[1:-1] if value.is_text else value.written
        for piece in _PIECE.finditer(inside):
            text = json.loads(f'"{piece[0]}"') if piece[0].startswith("\\") else piece[0]
            start = value.start + value.is_text + piece.start()
            self.stretches.append((self.length, self.length + len(text), start, start + len(piece[0])))
            self.add(text.replace("```", "'''").replace("~~~", "'''"))  # a fence would hide the later fields

    def in_json(self, claim: Claim) -> tuple[int, int] | None:
        """None for what is only in a key, which names a figure and states none."""
        first = bisect_right(self.stretches, claim.start, key=lambda each: each[1])
        last = bisect_right(self.stretches, claim.end - 1, key=lambda each: each[0]) - 1
        if first > last:
            return None
        opening, closing = self.stretches[first], self.stretches[last]
        start = opening[2] + max(claim.start - opening[0], 0)
        end = closing[3] - max(closing[1] - claim.end, 0)
        return start, end


def also_in_json(run: RecordedRun, audit: Callable[[RecordedRun], list[Claim]]) -> list[Claim]:
    """The claims keep their places in the answer as it was given."""
    if not run.answer.lstrip().startswith(("{", "[")):
        return audit(run)
    named, bare = _Prose(), _Prose()
    try:
        json.loads(run.answer)
        tokens = _TOKEN.finditer(run.answer)
        members = _members(tokens, next(tokens)[0])
        _write(members, "", named, labels_count=True)
        _write(members, "", bare, labels_count=False)
    except (ValueError, RecursionError):
        return audit(run)
    claims = _claims(run, named, audit)
    # In {"top_region": "West", "total": 9}, the total may be West's or that of all. Either will do.
    if any(claim.status == "misplaced" for claim in claims) and bare.pieces != named.pieces:
        backed = {(each.start, each.end): each for each in _claims(run, bare, audit) if not each.flagged}
        return [
            backed.get((each.start, each.end), each) if each.status == "misplaced" and not each.file else each
            for each in claims
        ]
    return claims


def _claims(run: RecordedRun, prose: _Prose, audit: Callable[[RecordedRun], list[Claim]]) -> list[Claim]:
    claims, answer = [], run.answer
    for claim in audit(replace(run, answer="".join(prose.pieces))):
        if claim.file:
            claims.append(replace(claim, start=len(answer), end=len(answer)))
        elif span := prose.in_json(claim):
            claims.append(replace(claim, text=answer[slice(*span)], start=span[0], end=span[1]))
    return sorted(claims, key=lambda claim: claim.start)


def _members(tokens: Iterator[re.Match[str]], opening: str) -> _Members:
    members: _Members = []
    while (token := next(tokens))[0] not in ("]", "}"):
        key = ""
        if opening == "{":
            key, token = " ".join(re.sub(r"[_`~|]", " ", json.loads(token[0])).split()), next(tokens)
        is_nested = token[0] in ("[", "{")
        members.append((key, _members(tokens, token[0]) if is_nested else _Scalar(token[0], token.start())))
    return members


def _write(members: _Members, above: str, prose: _Prose, *, labels_count: bool) -> None:
    """A paragraph for each value, which begins with the keys above it and the labels beside it."""
    row, plain_row = _row(members), _row([member for member in members if _is_plain(member[0])])
    # As in {"regions": ["East", "West"], "units": [1, 2]}.
    lists = ([_name_in(item) for item in value] for _, value in members if _is_list(value))
    names_by_length = {len(names): names for names in reversed(list(lists)) if all(names)}
    for key, value in members:
        own_row = row if labels_count else plain_row if _is_plain(key) else ""
        name = f"{above} {own_row} {key}".strip()[-_LONGEST_NAME:]
        if isinstance(value, _Scalar):
            _write_value(value, f"{above} {key[:_LONGEST_NAME]}" if value.is_text else name, prose)
        elif _is_list(value) and not any(map(_name_in, value)):
            # "Another" says that it is of one row among others, and is not given as the whole.
            names = names_by_length.get(len(value)) or ["another"] * len(value)
            for own, (_, item) in zip(names, value, strict=True):
                if isinstance(item, _Scalar):
                    _write_value(item, f"{name} {own}", prose)
                else:
                    _write(item, name, prose, labels_count=True)
        else:
            _write(value, name, prose, labels_count=labels_count or not key or _is_list(value))


def _row(members: _Members) -> str:
    return " ".join(islice(filter(None, map(_name_in, members)), _NAMING_LABELS))


def _is_plain(key: str) -> bool:
    """In {"region": "West", "revenue": 9}, nothing hints that the figure is not West's."""
    return key.isalpha() and key[1:].islower() and key.lower() not in ("total", "overall", "all")


def _write_value(value: _Scalar, name: str, prose: _Prose) -> None:
    if value.written not in ("null", "true", "false"):
        is_prose = value.is_text and not value.is_label
        prose.add("" if is_prose else f"{' '.join(name.split())} is ")
        prose.add_value(value)
        prose.add("\n\n")


def _is_list(value: _Scalar | _Members) -> TypeGuard[_Members]:
    return isinstance(value, list) and not any(key for key, _ in value)


def _name_in(member: tuple[str, _Scalar | _Members]) -> str:
    """Empty unless its value may name a row."""
    text = json.loads(value.written) if isinstance(value := member[1], _Scalar) and value.is_label else ""
    return text if _NAME.fullmatch(text) else ""
