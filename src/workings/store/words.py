"""The words of each trace, under the database's full-text index: FTS5 in SQLite, GIN in PostgreSQL.

Text is split here, so that both find the same. The index finds the rows with every word, and LIKE checks their order.
"""

import hashlib
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    and_,
    column,
    delete,
    exists,
    false,
    func,
    insert,
    select,
    table,
    text,
)

from workings.store.database import Database, plain
from workings.store.schema import trace_words, traces

CHARACTERS = 100_000
"""Of one trace's text. PostgreSQL's index takes a megabyte."""
FEW = 1000

_LONGEST_WORD = 64
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"  # Thai, Lao, kana and Han
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_ACCENTS = re.compile("[\u0300-\u036f]")
_QUOTED_OR_NOT = re.compile(r'["“„]([^"“”]*)["“”]|(\S+)')
_ID_START = re.compile("[0-9a-f]{6,}")
_FTS5 = table("trace_words_index", column("rowid"))
_IN_FTS5 = text("trace_words_index MATCH :terms")
_IN_GIN = text("array_to_tsvector(string_to_array(trim(words), ' ')) @@ CAST(:terms AS tsquery)")

Stamp = tuple[int, str]
"""It changes when a trace ends or is made anew."""


def _words_in(said: str) -> list[str]:
    folded = _ACCENTS.sub("", unicodedata.normalize("NFKD", plain(said)).casefold())
    return [word[:_LONGEST_WORD] for word in _WORD.findall(unicodedata.normalize("NFC", folded))]


def _mark_of(owner: str) -> str:
    """A word that no text has, so that the index passes over other owners' rows."""
    return f"\ue000{hashlib.sha256(plain(owner).encode()).hexdigest()[:12]}"


class _Phrase(NamedTuple):
    words: list[str]
    is_open: bool
    """Its last word may go on."""


class Search:
    """A trace must have each word's start, and each phrase in quotes. Case, accents and signs do not count."""

    def __init__(self, typed: str, owner: str) -> None:
        self._typed, self._owner = typed.strip(), owner
        parts = ((_words_in(quoted or bare), bare) for quoted, bare in _QUOTED_OR_NOT.findall(typed))
        self._phrases = [
            _Phrase(words, bool(bare) and words[-1].isalpha() and len(words[-1]) > 1)
            for words, bare in parts
            if words
        ]

    def few(self, connection: Connection) -> Sequence[str] | None:
        """The ids of all that match, or None if they are more than `FEW`."""
        if _ID_START.fullmatch(start := self._typed):
            named = (
                select(traces.c.id)
                .filter_by(owner=self._owner)
                .where(traces.c.id.between(start, f"{start}z"))
            )
            if found := connection.scalars(named.limit(FEW)).all():
                return found
        if not self._phrases:
            return []
        # The index gathers all that start with a word before it gives any. Whole words it streams.
        whole = [_Phrase(each.words, is_open=False) for each in self._phrases]
        found = self._matches(connection, whole)
        if len(found) <= FEW and whole != self._phrases:
            found = self._matches(connection, self._phrases)
        return found if len(found) <= FEW else None

    def _matches(self, connection: Connection, phrases: Sequence[_Phrase]) -> Sequence[str]:
        terms = [(word, False) for each in phrases for word in each.words[:-1]]
        terms += [*((each.words[-1], each.is_open) for each in phrases), (_mark_of(self._owner), False)]
        # With a plain `owner = ...`, SQLite would walk that key instead.
        query = select(trace_words.c.trace_id).where(
            trace_words.c.owner.concat("") == self._owner, self._in_order()
        )
        if connection.dialect.name == "sqlite":
            query = query.join_from(_FTS5, trace_words, trace_words.c.number == _FTS5.c.rowid).where(_IN_FTS5)
            written = " ".join(f'"{word}"{"*" * is_open}' for word, is_open in terms)
        else:
            query, written = (
                query.where(_IN_GIN),
                " & ".join(f"'{word}'{':*' * is_open}" for word, is_open in terms),
            )
        return connection.scalars(query.limit(FEW + 1), {"terms": written}).all()

    def matches_the_trace(self) -> ColumnElement[bool]:
        same = (trace_words.c.owner == traces.c.owner, trace_words.c.trace_id == traces.c.id)
        return exists().where(*same, self._in_order())

    def _in_order(self) -> ColumnElement[bool]:
        patterns = (f"% {' '.join(each.words)}{'' if each.is_open else ' '}%" for each in self._phrases)
        return and_(*map(trace_words.c.words.like, patterns))


class Words:
    def __init__(self, database: Database, owner: str) -> None:
        self._database, self._owner = database, owner

    def stamps(self, trace_ids: Collection[str]) -> dict[str, Stamp]:
        with self._database.read() as connection:
            return self._stamps(connection, trace_ids)

    def put(self, texts: Mapping[str, Iterable[str]], stamps: Mapping[str, Stamp]) -> None:
        """A trace that has gone or changed since its stamp was taken is passed over."""
        words = {each: self._stored_form(said) for each, said in texts.items()}
        mine = delete(trace_words).filter_by(owner=self._owner)
        with self._database.write(self._owner) as connection:
            connection.execute(mine.where(false()))  # a write first, so that no deletion can come in between
            now = self._stamps(connection, words)
            current = [each for each in now if now[each] == stamps[each]]
            connection.execute(mine.where(trace_words.c.trace_id.in_(current)))
            last = connection.scalar(select(func.max(trace_words.c.number))) or 0
            numbered = enumerate(current, last + 1)
            if rows := [{"trace_id": each, "number": n, "words": words[each]} for n, each in numbered]:
                connection.execute(insert(trace_words).values(owner=self._owner), rows)

    def _stored_form(self, texts: Iterable[str]) -> str:
        words = " ".join([_mark_of(self._owner), *_words_in("\n".join(texts)[:CHARACTERS])])
        return f" {words[:CHARACTERS].rstrip()} "

    def _stamps(self, connection: Connection, trace_ids: Collection[str]) -> dict[str, Stamp]:
        query = select(traces.c.id, traces.c.stored_ns, traces.c.status).filter_by(owner=self._owner)
        rows = connection.execute(query.where(traces.c.id.in_(trace_ids)))
        return {row.id: (row.stored_ns, row.status) for row in rows}
