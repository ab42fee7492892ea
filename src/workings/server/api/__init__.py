"""Our own REST API, its page, and OTLP over HTTP."""

from fastapi import APIRouter, Depends
from fastapi.security import HTTPBearer

from workings.server.api import evaluations, grading, otlp, page, sql, traces, watching

# This only declares the scheme. The guard has checked the key.
_bearer = Depends(HTTPBearer(auto_error=False, scheme_name="bearer"))

router = APIRouter()
for _part in (traces, grading, evaluations, sql, watching):
    router.include_router(_part.router, prefix="/api", tags=["workings"], dependencies=[_bearer])
router.include_router(otlp.router, tags=["workings"], dependencies=[_bearer])
router.include_router(page.router)
