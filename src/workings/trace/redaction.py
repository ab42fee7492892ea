"""Takes secrets out of text, in time linear in its length.

A pattern never reads far and then fails: either its reach is bounded, or it matches all that it read.
There is no test of entropy, because hashes, ids and figures are the evidence that a trace is kept for.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote

from workings.errors import InputError

_SHORTEST_REGISTERED = 4
_SHORTEST_GUESSED = 8


@dataclass(frozen=True)
class _Shape:
    label: str
    clues: tuple[str, ...]
    """In lower case. The pattern runs only on text that has one, which spares most text all patterns."""
    pattern: str
    """The secret is its first group, or else the whole match."""


def _key(label: str, prefixes: str, rest: str) -> _Shape:
    """A key that starts with one of these prefixes, and not in the middle of a word."""
    # The prefix comes before the look-behind so that the engine can skip to it. An escape such as
    # \n or %20 ends a word too.
    starts = "|".join(
        rf"{p}(?:(?<![A-Za-z0-9]{p})|(?<=\\[nrt]{p})|(?<=%[0-9A-F]{{2}}{p}))"
        for p in map(re.escape, prefixes.split())
    )
    return _Shape(label, tuple(prefixes.lower().split()), f"(?:{starts}){rest}")


_TOKEN = "[A-Za-z0-9_-]"
_HAS_DIGIT = r"(?=[A-Za-z_.~+/-]{0,64}[0-9])"
_HAS_LETTER = r"(?=[0-9_.~+/-]{0,64}[A-Za-z])"
_FIELD_ENDINGS = (
    "password passwd api_key api-key apikey secret_key secret_access_key client_secret "
    "access_token auth_token refresh_token session_token"
)
_FIELDS = tuple(_FIELD_ENDINGS.split())
_SHAPES = (
    _Shape(
        "private-key",
        ("private key",),
        # To its end line. Where the output was cut before that, as far as the text looks like a key.
        r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:[^-]*+(?:-(?!----)[^-]*+)*-----END [A-Z0-9 ]{0,40}-----"
        r"|[A-Za-z0-9+/=]*+(?:(?:\s|\\[nr]){1,16}[A-Za-z0-9+/=]{16,}+)*)",
    ),
    _key("api-key", "sk-", rf"(?={_TOKEN}{{0,64}}?[A-Za-z0-9]{{16}}){_TOKEN}{{20,}}"),
    _key("api-key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", "[A-Za-z0-9]{16,}"),
    _key("api-key", "hf_ gsk_ xai- pplx- npm_ e2b_", "[A-Za-z0-9]{30,}"),
    _key("api-key", "AIza ya29. pypi-AgE", f"{_TOKEN}{{30,}}"),
    _key("api-key", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat-", f"{_TOKEN}{{20,}}"),
    _key("api-key", "xoxb- xoxp- xoxa- xoxs- xapp-", f"[0-9]{_TOKEN}{{10,}}"),
    _key("api-key", "AKIA ASIA", "(?=[A-Z]{0,15}[2-7])[A-Z2-7]{16}(?![A-Za-z0-9])"),
    _Shape("api-key", ("akia",), r"\bAKIA[A-Z0-9]{16}\b"),
    _Shape("token", (".eyj",), rf"eyJ(?:(?!eyJ){_TOKEN}){{8,}}\.eyJ[\w.-]{{8,}}"),
    _Shape("token", ("bearer",), rf"(?i:bearer)[ \t]{{1,4}}{_HAS_DIGIT}([\w.~+/-]{{12,}}=*)"),
    _Shape(
        "token",
        ("authorization",),
        r"""(?i:authorization[\\"' \]]{0,4}[:=][\\"' ]{0,4}(?:bearer|basic|token) {1,4})([\w.~+/-]{6,}=*)""",
    ),
    # Not a port that an e-mail address follows, as in a row of a table.
    _Shape("password", ("://",), r"""://[^\s/:"'<>]*+:(?![0-9]{1,5}[,;|?)])([^\s/"'<>]+)@"""),
    _Shape(
        "secret",
        _FIELDS,
        rf"""(?i:{"|".join(_FIELDS)})(?:\\?["'])?"""
        # A quoted value, or a bare one that has a letter and a digit and is not a call or a look-up.
        r"""(?: ?[:=] ?\\?["']([^\s"'\\]{6,512}+)\\?["']"""
        rf"""|(?:=|: | = ){_HAS_DIGIT}{_HAS_LETTER}([\w.~+/=!@#$%^*-]{{8,512}}+)(?![(\[]))""",
    ),
)
_CLUES = tuple((clue, shape) for shape in _SHAPES for clue in shape.clues)
_SECRET_VARIABLE = re.compile(
    r"(?:^|_)(?:(?:API|ACCESS|SECRET|PRIVATE)?KEY|SECRET|TOKEN|(?:PG)?PASSWORD|PASSWD|PASS|PASSPHRASE|PAT"
    r"|CREDENTIALS?|MYSQL_PWD)(?:_?[0-9]+)?$|(?:^|_)(?:SECRET|PASSWORD|API_KEY|BEARER_TOKEN)_",
    re.IGNORECASE,
)
_SETTING_VARIABLE = re.compile(r"_(?:FILE|PATH|DIR|NAME|ID|URL|REGION|TYPE|MODE|BACKEND)$", re.IGNORECASE)
_NOT_A_SECRET = re.compile(r"[\d.,+-]+|(?:[/~]|[A-Za-z]:\\)[\w.\\/ -]*")

_registered: frozenset[str] = frozenset()


def mark(label: str) -> str:
    return f"[REDACTED:{label}]"


def register_secret(secret: str) -> None:
    """Keeps this text out of all that is recorded from now on, in traces that have begun too."""
    global _registered
    if not isinstance(secret, str) or len(secret) < _SHORTEST_REGISTERED:
        raise InputError(f"A secret must be text of {_SHORTEST_REGISTERED} characters or more.")
    for spelling in _spellings([secret]):
        _registered |= {spelling}


def is_secret_field(name: str, value: str) -> bool:
    """Is this item of a mapping a credential, going by its name?"""
    return bool(value) and name.lower().endswith((*_FIELDS, "authorization"))


class Redactor:
    def __init__(
        self, secrets: Iterable[str] = (), *, personal_data: bool = False, known_only: bool = False
    ) -> None:
        self._known_only = known_only
        self._secrets = _spellings(secrets)
        self._personal_data = personal_data

    @property
    def rules(self) -> object:
        """Equal for as long as the same texts are redacted."""
        return self._secrets, _registered, self._personal_data, self._known_only

    def redact(self, text: str) -> str:
        if len(text) < _SHORTEST_REGISTERED:
            return text
        pieces: list[str] = []
        position = 0
        for start, end, label in self.stretches(text):
            pieces += text[position:start], mark(label)
            position = end
        return "".join(pieces) + text[position:] if pieces else text

    def stretches(self, text: str) -> list[tuple[int, int, str]]:
        """The start, end and label of each part that `redact` replaces, in order."""
        merged: list[tuple[int, int, str]] = []
        # All are found in the original text, so that hiding one secret cannot leave half of another.
        for start, end, label in sorted(self._find(text), key=lambda found: found[0]):
            if merged and start < merged[-1][1]:
                start, earlier_end, label = merged.pop()
                end = max(end, earlier_end)
            merged.append((start, end, label))
        return merged

    def _find(self, text: str) -> Iterator[tuple[int, int, str]]:
        lowered = "" if self._known_only else text.lower()
        for shape in dict.fromkeys([shape for clue, shape in _CLUES if clue in lowered]):
            for match in re.finditer(shape.pattern, text, re.ASCII):
                yield *match.span(match.lastindex or 0), shape.label
        for secret in (*self._secrets, *_registered):
            start = text.find(secret)
            while start >= 0:
                yield start, start + len(secret), "secret"
                start = text.find(secret, start + len(secret))
        if self._personal_data:
            from workings.trace.personal import find_personal_data

            yield from find_personal_data(text)


def current_redactor(*, personal_data: bool = False, known_only: bool = False) -> Redactor:
    """A redactor that also knows the values of this process's secret-looking variables."""
    values = (os.environ.get(name, "").strip() for name in os.environ if _is_secret_variable(name))
    secrets = (v for v in values if len(v) >= _SHORTEST_GUESSED and not _NOT_A_SECRET.fullmatch(v))
    return Redactor(secrets, personal_data=personal_data, known_only=known_only)


@lru_cache(maxsize=4096)
def _is_secret_variable(name: str) -> bool:
    return bool(_SECRET_VARIABLE.search(name)) and not _SETTING_VARIABLE.search(name)


def _spellings(secrets: Iterable[str]) -> frozenset[str]:
    """Each secret as it is, and as it looks in JSON, in a repr and in a URL."""
    return frozenset(
        spelling
        for secret in secrets
        for spelling in (
            secret,
            json.dumps(secret)[1:-1],
            repr(secret)[1:-1],
            quote(secret, safe="", errors="replace"),
        )
    )
