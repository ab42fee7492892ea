"""The cookie that a browser gets in exchange for a key."""

import re

from starlette.datastructures import Headers
from starlette.requests import cookie_parser


def cookie_name(headers: Headers) -> str:
    """Browsers share cookies among a host's ports, so two servers would sign each other out."""
    port = re.search(r":(\d+)$", headers.get("host", ""))
    return f"workings_{port[1]}" if port else "workings"


def session_of(headers: Headers) -> str:
    return cookie_parser(headers.get("cookie", "")).get(cookie_name(headers), "")


def is_from_our_page(headers: Headers) -> bool:
    """Browsers set both headers, and no page can. The guard has refused any Origin but ours."""
    return headers.get("sec-fetch-site", "same-origin" if "origin" in headers else "") == "same-origin"
