"""OpenAI's Files, Containers and Responses, with the `code_interpreter` tool."""

from fastapi import APIRouter

from workings.server.openai import container_routes, files, response_routes

router = APIRouter(prefix="/v1", include_in_schema=False)
for _part in (files, container_routes, response_routes):
    router.include_router(_part.router)
