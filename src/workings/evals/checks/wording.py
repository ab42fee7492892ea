"""Finds words in an answer, and the part that it marks as its result."""

import re
import unicodedata

_MARKED = re.compile(
    r"""
      \\boxed\{(?P<boxed>(?:[^{}]|\{[^{}]{0,200}\}){1,400})\}
    | <(?:answer|solution)>(?P<tagged>[^<]{1,400})</
    | (?:^|(?<=\ ))\#\#\#\#[ ]*(?P<hashed>[-−$€£]{0,2}\d(?!\d?[.)]\ +\w).{0,60})$
    | (?:\bfinal\ (?:answer|result)|\banswer)[*_]*(?:\ is\b[*_]*:?|[ ]?[:=])[*_\s]{0,20}
      (?P<stated>\S.{0,400}?)(?=(?<!approx)[.!]\s|$)
    """,
    re.I | re.M | re.X,
)


def marked_result(answer: str) -> tuple[int, int] | None:
    """Where the last "Answer: 18", "#### 18" or \\boxed{18} has its value."""
    marks = list(_MARKED.finditer(answer))
    return marks[-1].span(marks[-1].lastgroup or 0) if marks else None


def plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("’", "'")


def whole_words(words: str) -> re.Pattern[str]:
    """Case and spacing are ignored. "1" is not found in "1.5", nor "West" in "North-West"."""
    words = plain(words).strip()
    body = r"[\s*_]+".join(map(re.escape, words.split()))
    # Chinese, Japanese and Thai have no spaces between words.
    before = r"(?<![^\W_])(?<!\w-)" if words[0] < "\u0e00" else ""
    after = r"(?![^\W_])" if words[-1] < "\u0e00" else ""
    if words[0].isdigit():
        before += r"(?<!\d[.,])(?<![-−])"
    if words[-1].isdigit():
        after += r"(?![.,]\d)"
    return re.compile(before + body + after, re.I)


def mentions(text: str, words: str) -> bool:
    """As a whole word or the start of one, so that "column" is found in "columns"."""
    body = r"[\s_-]+".join(map(re.escape, re.split(r"[\s_-]+", plain(words).strip())))
    start = r"(?<![^\W_])" if words[0].isalnum() and words[0] < "\u0e00" else ""
    return bool(re.search(start + body + r"(?!\d)" * words[-1].isdigit(), plain(text), re.I))


def quoted(text: str) -> str:
    line = " ".join(text[:1000].split())
    return f'"{line[:80]}…"' if len(line) > 80 else f'"{line}"'


def either(words: list[str]) -> str:
    return " or ".join(map(quoted, words[:6]))
