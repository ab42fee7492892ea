"""Swaps a key for a cookie, by link or by form."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from workings.server.cookies import cookie_name, is_from_our_page, session_of
from workings.server.failures import Failure
from workings.server.html import page, see
from workings.server.keys import SESSION_SECONDS
from workings.server.paths import is_page
from workings.server.state import Shared, State

router = APIRouter()


@router.get("/")
def home(request: Request, state: Shared, key: str | None = None) -> Response:
    if key is None:
        return see("/ask")
    # Someone could send a link with their own key, and then read what the visitor uploads.
    name, now = state.keys.signs_in_as(key.strip()), state.keys.owner_of_session(session_of(request.headers))
    from_elsewhere = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if name and name != now and (now or from_elsewhere):
        return page(request, "confirm_sign_in.html", name=name, now=now, key=key)
    return _sign_in(request, state, key, "/ask")


@router.get("/sign-in")
def form(request: Request) -> Response:
    return page(request, "sign_in.html", problem="", then="/ask")


@router.post("/sign-in")
def sign_in(
    request: Request, state: Shared, key: Annotated[str, Form()] = "", then: Annotated[str, Form()] = ""
) -> Response:
    if not is_from_our_page(request.headers):
        raise Failure(403, "Sign in with the form on this server's own page.")
    is_ours = is_page(then.partition("?")[0]) and not re.match("/sign-|/[?]", then)
    return _sign_in(request, state, key, then if is_ours else "/ask")


@router.post("/sign-out")
def sign_out(request: Request, state: Shared) -> Response:
    state.keys.end_session(session_of(request.headers))
    response = see("/sign-in")
    response.delete_cookie(cookie_name(request.headers))
    return response


def _sign_in(request: Request, state: State, key: str, then: str) -> Response:
    if (session := state.keys.start_session(key.strip())) is None:
        unknown = "That key is not valid. A printed link lasts only until the server stops."
        problem = state.keys.why_refused(key.strip(), unknown)
        return page(request, "sign_in.html", status_code=401, problem=problem, then=then)
    state.keys.end_session(session_of(request.headers))
    response = see(then)
    response.set_cookie(
        cookie_name(request.headers),
        session,
        max_age=SESSION_SECONDS,
        httponly=True,
        samesite="lax",
        secure=request.headers.get("x-forwarded-proto") == "https",
    )
    return response
