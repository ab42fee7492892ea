"""The web pages. Their templates are in `render/templates/site`, and their scripts and styles in `static`."""

from fastapi import APIRouter

from workings.server.pages import (
    answers,
    ask,
    assets,
    evaluations,
    importing,
    overview,
    review,
    signing_in,
    sql,
    trace,
    traces,
)

router = APIRouter(include_in_schema=False)
for _part in (assets, signing_in, ask, overview, traces, trace, answers, importing, sql, review, evaluations):
    router.include_router(_part.router)
