"""Turns text in any script into the terms that search compares."""

import functools
import unicodedata

import regex
import Stemmer
from bm25s.stopwords import STOPWORDS_EN_PLUS, STOPWORDS_RUSSIAN

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_RUNS = regex.compile(rf"([{_UNSPACED}]+)|([[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+)", regex.V1)
# getHTTPStatus has three parts; listURLs has two.
_HUMPS = regex.compile(r"(?<=[\p{Ll}\d])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})(?!.s\b)", regex.V1)
# Not every mark: in Indic scripts they are the vowels.
_ACCENTS = regex.compile(r"[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_LANGUAGES = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}
# These four tell tools apart: turn_off, scale_up.
_STOP_WORDS = {*STOPWORDS_EN_PLUS, *STOPWORDS_RUSSIAN} - {"off", "up", "down", "out"}


def terms(text: str, *, single_characters: bool = True) -> list[str]:
    """Stems, and pairs of characters where a script has no spaces. A lone character is always a term."""
    found: list[str] = []
    for unspaced, word in _RUNS.findall(unicodedata.normalize("NFKC", text)):
        if word:
            found += _stems(word)
            continue
        found += (unspaced[at : at + 2] for at in range(len(unspaced) - 1))
        if len(unspaced) == 1 or single_characters:
            found += unspaced
    return found


def spaced(name: str) -> str:
    """`getUser_id` as `get User id`."""
    return " ".join(_HUMPS.sub(" ", unspaced or word) for unspaced, word in _RUNS.findall(name))


def mostly_latin(text: str) -> bool:
    return 2 * len(regex.findall(r"\p{Latin}", text)) > len(regex.findall(r"\p{L}", text))


@functools.lru_cache(maxsize=50_000)
def _stems(word: str) -> tuple[str, ...]:
    parts = _HUMPS.split(word)
    if len(parts) > 1:
        parts.append(word)  # so that "github" finds GitHub
    stems = [_stem(part) for part in map(str.casefold, parts) if part not in _STOP_WORDS]
    if "\u0621" <= word[0] <= "\u064a":
        # The Arabic stemmer takes some first letters for prefixes, but not after the article.
        stems.append(_folded(word).removeprefix("ال"))
    return tuple(dict.fromkeys(stems))


def _stem(word: str) -> str:
    language = _LANGUAGES.get(unicodedata.name(word[0], "").partition(" ")[0], "english")
    stemmer = Stemmer.Stemmer(language, 0)  # cheap to make, and not safe to share between threads
    if language == "english":
        return str(stemmer.stemWord(_folded(word)))
    return _folded(stemmer.stemWord(word) or word)  # these stemmers need the accents


def _folded(word: str) -> str:
    return _ACCENTS.sub("", unicodedata.normalize("NFD", word)).translate(_PLAIN_LETTERS)
