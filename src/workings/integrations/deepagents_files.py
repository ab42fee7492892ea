"""The file operations of deepagents, on a sandbox's real paths. Its own scripts list, read, edit and search."""

import errno

from deepagents.backends.protocol import (
    FILE_NOT_FOUND,
    INVALID_PATH,
    IS_DIRECTORY,
    PERMISSION_DENIED,
    DeleteResult,
    EditResult,
    ExecuteResponse,
    FileDownloadResponse,
    FileUploadResponse,
)
from deepagents.backends.sandbox import BaseSandbox

from workings.errors import InputError
from workings.integrations.deepagents_commands import run_command
from workings.isolation.limits import MB
from workings.sandbox.background import run_sync
from workings.sandbox.core import AsyncSandbox

_CODES: dict[int | None, str] = {
    errno.ENOENT: FILE_NOT_FOUND,
    errno.EACCES: PERMISSION_DENIED,
    errno.EPERM: PERMISSION_DENIED,
    errno.EROFS: PERMISSION_DENIED,
    errno.EISDIR: IS_DIRECTORY,
    errno.ENOTDIR: INVALID_PATH,
    errno.EINVAL: INVALID_PATH,
    errno.ENAMETOOLONG: INVALID_PATH,
}


class Files(BaseSandbox):
    """For one operation."""

    def __init__(self, box: AsyncSandbox) -> None:
        self._box = box
        self.was_cut = False
        """Whether the script's output passed the sandbox's limit."""

    @property
    def id(self) -> str:
        return self._box.id

    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        # Or a `json.py` of the model's, in the working folder, would break every script.
        response = await run_command(self._box, command, timeout, {"PYTHONSAFEPATH": "1"})
        self.was_cut |= response.truncated
        return response

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        return run_sync(self.aexecute(command, timeout=timeout))

    async def _aedit_via_upload(
        self, file_path: str, old_string: str, new_string: str, replace_all: bool
    ) -> EditResult:
        """Theirs goes through `/tmp`, which `landlock` does not give. Our commands can have any length."""
        return await self._aedit_inline(file_path, old_string, new_string, replace_all)

    async def adelete(self, file_path: str) -> DeleteResult:
        if not (file_path.startswith("/") and file_path.strip("/.")):  # or it would take every file
            return DeleteResult(error=f"Error deleting file '{file_path}': {INVALID_PATH}")
        try:
            await self._box.paths.stat(file_path)
            await self._box.paths.remove(file_path)
        except FileNotFoundError:
            return DeleteResult(error=f"Error: '{file_path}' not found")
        except (InputError, OSError) as error:
            return DeleteResult(error=f"Error deleting file '{file_path}': {_code_of(error)}")
        return DeleteResult(path=file_path)

    async def aupload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [await self._upload(path, content) for path, content in files]

    async def adownload_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [await self._download(path) for path in paths]

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return run_sync(self.aupload_files(files))

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return run_sync(self.adownload_files(paths))

    async def _upload(self, path: str, content: bytes) -> FileUploadResponse:
        if not path.startswith("/"):
            return FileUploadResponse(path, INVALID_PATH)
        try:
            await self._box.paths.write(path, content)
        except (InputError, OSError) as error:
            return FileUploadResponse(path, _code_of(error))
        return FileUploadResponse(path)

    async def _download(self, path: str) -> FileDownloadResponse:
        if not path.startswith("/"):
            return FileDownloadResponse(path, error=INVALID_PATH)
        try:
            file = await self._box.paths.read(path, self._box.limits.disk_mb * MB)
        except (InputError, OSError) as error:
            return FileDownloadResponse(path, error=_code_of(error))
        return FileDownloadResponse(path, file.read())


def _code_of(error: InputError | OSError) -> str:
    if isinstance(error, OSError):
        return _CODES.get(error.errno) or error.strerror or str(error)
    return str(error)
