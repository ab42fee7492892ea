"""The templates, and the style that every page shares."""

import base64
import hashlib
from datetime import UTC, datetime
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from workings.render.answer import answer_html
from workings.render.visible import visible

_LEXERS = {"python": "python", "shell": "bash", "sql": "sql", "edit": "diff"}
_LONGEST_COLOURED = 20_000


def coloured(code: str, language: str) -> Markup:
    code = visible(code).strip("\n")
    if len(code) > _LONGEST_COLOURED:
        return Markup.escape(code)
    lexer = get_lexer_by_name(_LEXERS.get(language, "text"))
    return Markup(highlight(code, lexer, HtmlFormatter(nowrap=True)).rstrip("\n"))


def moment(nanoseconds: int) -> Markup:
    """In UTC. On the server's pages a script puts it in the reader's own time."""
    if not 0 < nanoseconds < 1 << 63:
        return Markup("not recorded")
    when = datetime.fromtimestamp(nanoseconds // 10**9, UTC)
    return Markup(f'<time datetime="{when.isoformat()}">{when:%Y-%m-%d %H:%M} UTC</time>')


def markdown(text: str) -> Markup:
    return answer_html(text, (), lambda _, marked: marked)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("workings.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.filters.update(coloured=coloured, moment=moment, markdown=markdown)
    return environment


def render_template(template: str, /, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def render_page(template: str, script: str | None = None, **values: Any) -> str:
    """A page that loads nothing. Only its own style, embedded pictures and this one script of ours are allowed."""
    style = render_template("style.css")
    allowed = f"style-src {_source(style)}; img-src data:"
    if script:
        script = script.replace("</script", "<\\/script").replace("<!--", "\\x3c!--")
        allowed = f"script-src {_source(script)}; style-src 'unsafe-inline'; img-src data: blob:"
    policy = f"default-src 'none'; {allowed}; base-uri 'none'; form-action 'none'"
    return render_template(
        template, style=Markup(style), script=Markup(script or ""), policy=policy, **values
    )


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
