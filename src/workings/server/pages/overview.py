"""How an owner's agents have done lately."""

from fastapi import APIRouter, Request, Response

from workings.errors import InputError
from workings.render import overview_view as words
from workings.render.words import dollars, duration
from workings.server.html import page
from workings.server.state import CallersStore
from workings.watching.overview import Change, Overview
from workings.watching.shares import DIMENSIONS
from workings.watching.status import status_of

router = APIRouter()


@router.get("/overview")
def overview_page(
    request: Request,
    store: CallersStore,
    time: str = "7d",
    by: str = "version",
    environment: str = "",
    a: str = "",
    b: str = "",
) -> Response:
    overview = Overview(store, time, by, environment or None)
    if not (a and b) and by == "version" and len(overview.groups) > 1:
        b, a, *_ = overview.groups
    changes: list[Change] = []
    problem = ""
    try:
        changes = overview.compare(a, b) if a and b else []
    except InputError as error:
        problem = str(error)
    return page(
        request,
        "overview.html",
        overview=overview,
        view=words.OverviewView(overview),
        words=words,
        dimensions=DIMENSIONS,
        a=a,
        b=b,
        changes=changes,
        problem=problem,
        watch=status_of(store),
        dollars=dollars,
        duration=duration,
    )
