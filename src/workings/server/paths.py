"""Which paths are web pages. A sign-in cookie is good for those alone, and their errors are pages too."""

import re

_PAGES = re.compile(
    r"/|/(?:ask|overview|traces|import|sql|review|evaluations|compare|sign-in|sign-out)(?:/.*)?", re.S
)
_OPEN = re.compile(r"/(?:health|sign-in|favicon\.ico|api/docs|api/openapi\.json|static/[\w.-]+)")
_UPLOADS = re.compile(
    r"/v1/(?:containers/[^/]+/)?files|/files|/import|/ask(?:/[^/]+)?/files|/traces/[^/]+/replay"
)
_STORING = re.compile(
    r"/v1/(?:traces|responses|containers)|(?:/v2)?/sandboxes(?:/[^/]+/(?:fork|snapshots|pause))?|/execute"
    r"|/process\.Process/Start|/ask(?:/[^/]+)?"
)


def is_page(path: str) -> bool:
    return bool(_PAGES.fullmatch(path))


def needs_no_key(path: str) -> bool:
    return bool(_OPEN.fullmatch(path))


def takes_uploads(path: str) -> bool:
    return bool(_UPLOADS.fullmatch(path))


def stores(method: str, path: str) -> bool:
    """Reading, reviewing and deleting go on when a quota is full."""
    return method == "POST" and bool(_STORING.fullmatch(path) or _UPLOADS.fullmatch(path))
