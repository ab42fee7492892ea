"""An answer's Markdown as safe HTML, with its claims marked.

Raw HTML stays text. A link or an image is shown with its address and is never followed or loaded.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from workings.records import Claim
from workings.render.marks import marked_spans
from workings.render.visible import visible

# Private characters carry each claim's number through the Markdown parser.
_OPEN, _NUMBERED, _CLOSE = "\ue000", "\ue001", "\ue002"
_RESERVED = re.compile("[\ue000-\ue002]|&#(?:0*5734[456]|[xX]0*[eE]00[012]);")
_MARKED = re.compile(f"{_OPEN}([^<{_OPEN}{_NUMBERED}]*){_NUMBERED}(\\d+){_CLOSE}|{_NUMBERED}(\\d+){_CLOSE}")


class _Markdown(MarkdownIt):
    def __init__(self) -> None:
        super().__init__("commonmark", {"html": False, "breaks": True})
        self.enable(["table", "strikethrough"]).disable(["autolink", "reference"])
        rules = {"link_open": _nothing, "link_close": _link_end, "image": _image, "fence": _code_block}
        rules |= {"th_open": _cell, "td_open": _cell, "heading_open": _heading, "heading_close": _heading}
        for name, rule in rules.items():
            self.add_render_rule(name, rule)

    def normalizeLink(self, url: str) -> str:
        return url


def answer_html(answer: str, claims: Sequence[Claim], mark: Callable[[int, Markup], str]) -> Markup:
    """`mark(index, text)` gives the HTML for one of the claims."""
    answer = _RESERVED.sub(lambda found: "\ufffd".ljust(len(found[0])), answer)
    parts, done = [], 0
    for index, start, end in marked_spans(answer, claims):
        parts += [answer[done:start], f"{_OPEN}{answer[start:end]}{_NUMBERED}{index}{_CLOSE}"]
        done = end
    html = _Markdown().render(visible("".join(parts) + answer[done:]))
    # A claim that runs across markup gets its sign at its end.
    marked = _MARKED.sub(lambda found: mark(int(found[2] or found[3]), Markup(found[1] or "")), html)
    return Markup(marked.replace(_OPEN, ""))


def _nothing(renderer: Any, tokens: Sequence[Token], index: int, *rest: Any) -> str:
    return ""


def _link_end(renderer: Any, tokens: Sequence[Token], index: int, *rest: Any) -> str:
    start = next(tokens[at] for at in range(index, -1, -1) if tokens[at].type == "link_open")
    return _address(start.attrGet("href"))


def _image(renderer: Any, tokens: Sequence[Token], index: int, *rest: Any) -> str:
    return str(escape(tokens[index].content)) + _address(tokens[index].attrGet("src"))


def _address(url: object) -> str:
    return f' <span class="address">({escape(re.sub(r"sandbox:(?:/mnt/data)?/?", "", str(url)))})</span>'


def _code_block(renderer: Any, tokens: Sequence[Token], index: int, *rest: Any) -> str:
    return f"<pre>{escape(tokens[index].content)}</pre>"


def _cell(renderer: Any, tokens: Sequence[Token], index: int, *rest: Any) -> str:
    """The page's policy allows no style attribute."""
    right = "right" in str(tokens[index].attrGet("style"))
    return f'<{tokens[index].tag} class="right">' if right else f"<{tokens[index].tag}>"


def _heading(renderer: Any, tokens: Sequence[Token], index: int, *rest: Any) -> str:
    """Below the page's own headings."""
    return "<h3>" if tokens[index].nesting > 0 else "</h3>"
