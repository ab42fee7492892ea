"""`/v1/containers` and their files."""

from fastapi import APIRouter, Request, Response
from starlette.datastructures import UploadFile

from workings.server.failures import Failure
from workings.server.openai.bodies import FileReference, NewContainer
from workings.server.openai.container_files import CURRENT, Folder
from workings.server.openai.containers import CONTAINER, Containers
from workings.server.openai.files import content_of, file_name, open_file
from workings.server.openai.wire import Data, Paging, parsed, public, stored_page
from workings.server.state import Mine, Shared

router = APIRouter(prefix="/containers")


@router.post("")
async def create(state: Shared, store: Mine, request: Request) -> Data:
    body, containers = parsed(NewContainer, await request.body()), state.part(Containers)
    record = containers.create(store, body)
    try:
        async with containers.using(store, record["id"], start=bool(body.file_ids)) as container:
            for file_id in body.file_ids or ():
                await container.add(*open_file(store, file_id))
    except Exception:
        await containers.delete(store, record["id"])
        raise
    return record


@router.get("")
def listed(store: Mine, paging: Paging) -> Data:
    return stored_page(store, CONTAINER, paging, by="name")


@router.get("/{container_id}")
def retrieve(store: Mine, container_id: str) -> Data:
    return public(store.resources.get(CONTAINER, container_id))


@router.delete("/{container_id}")
async def delete(state: Shared, store: Mine, container_id: str) -> Data:
    await state.part(Containers).delete(store, container_id)
    return {"id": container_id, "object": "container.deleted", "deleted": True}


@router.post("/{container_id}/files")
async def add_file(state: Shared, store: Mine, container_id: str, request: Request) -> Data:
    async with request.form(max_files=1) as form, state.part(Containers).using(store, container_id) as live:
        if isinstance(file := form.get("file"), UploadFile):
            return public(await live.add(file_name(file.filename), file.file))
        if "json" in request.headers.get("content-type", ""):
            file_id = parsed(FileReference, await request.body()).file_id
        elif not (file_id := str(form.get("file_id", ""))):
            raise Failure(400, "Give a file or a file_id.", param="file")
        return public(await live.add(*open_file(store, file_id)))


@router.get("/{container_id}/files")
def list_files(store: Mine, container_id: str, paging: Paging) -> Data:
    store.resources.get(CONTAINER, container_id)
    return stored_page(store, CURRENT, paging, parent=container_id)


@router.get("/{container_id}/files/{file_id}")
def retrieve_file(store: Mine, container_id: str, file_id: str) -> Data:
    return public(Folder(store, container_id).find(file_id)[1])


@router.get("/{container_id}/files/{file_id}/content")
def file_content(store: Mine, container_id: str, file_id: str) -> Response:
    _, record = Folder(store, container_id).find(file_id)
    return content_of(store, record, record["_name"])


@router.delete("/{container_id}/files/{file_id}")
async def delete_file(state: Shared, store: Mine, container_id: str, file_id: str) -> Data:
    async with state.part(Containers).using(store, container_id, start=False) as container:
        await container.remove(file_id)
    return {"id": file_id, "object": "container.file.deleted", "deleted": True}
