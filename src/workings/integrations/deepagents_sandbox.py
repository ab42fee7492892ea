"""A sandbox as the back end of a deepagents agent."""

from dataclasses import replace

from deepagents.backends.protocol import (
    PERMISSION_DENIED,
    DeleteResult,
    EditResult,
    ExecuteResponse,
    FileDownloadResponse,
    FileInfo,
    FileUploadResponse,
    GlobResult,
    GrepResult,
    LsResult,
    ReadResult,
    SandboxBackendProtocol,
    WriteResult,
)

from workings.integrations.common import awaitable
from workings.integrations.deepagents_commands import run_command
from workings.integrations.deepagents_files import Files
from workings.integrations.deepagents_paths import Places, anchored, search_root
from workings.sandbox.background import run_sync
from workings.sandbox.core import AsyncSandbox
from workings.sandbox.names import USUAL_WORKDIR
from workings.sandbox.sync import Sandbox
from workings.text import well_formed


class DeepAgentsSandbox(SandboxBackendProtocol):
    """Pass it as `backend=`. The sandbox stays yours to close."""

    def __init__(self, box: Sandbox | AsyncSandbox) -> None:
        self._box = awaitable(box)

    @property
    def id(self) -> str:
        return self._box.id

    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        return await run_command(self._box, (await self._places()).in_command(command), timeout)

    async def als(self, path: str) -> LsResult:
        places, files = await self._places(), Files(self._box)
        result = await files.als(places.real(path))
        if path == "/":  # which cannot be listed under `landlock`
            own = (await files.als(places.home)).entries or []
            result = LsResult(
                entries=[FileInfo(path=USUAL_WORKDIR, is_dir=True), *own, *(result.entries or [])]
            )
        if files.was_cut:
            return LsResult(error=f"Path '{path}': too many entries to list. Use glob.")
        for entry in result.entries or ():
            entry["path"] = places.shown(entry["path"], path)
        result.error = _renamed(result.error, places.real(path), path)
        return result

    async def aread(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        real, files = (await self._places()).real(file_path), Files(self._box)
        result = await files.aread(real, offset, limit)
        if files.was_cut:
            return ReadResult(
                error=f"File '{file_path}': too much to read at once. Read fewer lines, or use code."
            )
        result.error = _renamed(result.error, real, file_path)
        return result

    async def awrite(self, file_path: str, content: str) -> WriteResult:
        (upload,) = await self.aupload_files([(file_path, well_formed(content).encode())])
        if not upload.error:
            return WriteResult(path=file_path)
        hint = f". Files belong in {USUAL_WORKDIR}." if upload.error == PERMISSION_DENIED else ""
        return WriteResult(error=f"Failed to write file '{file_path}': {upload.error}{hint}")

    async def aedit(
        self, file_path: str, old_string: str, new_string: str, replace_all: bool = False
    ) -> EditResult:
        real = (await self._places()).real(file_path)
        old, new = well_formed(old_string), well_formed(new_string)
        result = await Files(self._box).aedit(real, old, new, replace_all)
        if result.error:
            return EditResult(error=_renamed(result.error, real, file_path))
        return EditResult(path=file_path, occurrences=result.occurrences)

    async def adelete(self, file_path: str) -> DeleteResult:
        real = (await self._places()).real(file_path)
        error = (await Files(self._box).adelete(real)).error
        return DeleteResult(error=_renamed(error, real, file_path), path=None if error else file_path)

    async def agrep(
        self, pattern: str, path: str | None = None, glob: str | None = None, *, max_count: int | None = None
    ) -> GrepResult:
        places, files = await self._places(), Files(self._box)
        glob, root = anchored(glob, path) if glob else (None, search_root(path))
        result = await files.agrep(pattern, places.real(root), glob, max_count=max_count)
        for match in result.matches or ():
            match["path"] = places.shown(match["path"], root)
        result.error = _renamed(result.error, places.real(root), root)
        result.truncated |= files.was_cut
        return result

    async def aglob(self, pattern: str, path: str | None = None) -> GlobResult:
        places, files = await self._places(), Files(self._box)
        pattern, root = anchored(pattern, path)
        result = await files.aglob(pattern, places.real(root))
        if files.was_cut:
            return GlobResult(error=f"Path '{root}': too many matches to list. Use a narrower pattern.")
        for match in result.matches or ():
            match["path"] = places.shown(match["path"], root)
        result.error = _renamed(result.error, places.real(root), root)
        return result

    async def aupload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        places = await self._places()
        done = await Files(self._box).aupload_files([(places.real(path), data) for path, data in files])
        return [replace(each, path=path) for each, (path, _) in zip(done, files, strict=True)]

    async def adownload_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        places = await self._places()
        done = await Files(self._box).adownload_files([places.real(path) for path in paths])
        return [replace(each, path=path) for each, path in zip(done, paths, strict=True)]

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        return run_sync(self.aexecute(command, timeout=timeout))

    def ls(self, path: str) -> LsResult:
        return run_sync(self.als(path))

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        return run_sync(self.aread(file_path, offset, limit))

    def write(self, file_path: str, content: str) -> WriteResult:
        return run_sync(self.awrite(file_path, content))

    def edit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> EditResult:
        return run_sync(self.aedit(file_path, old_string, new_string, replace_all))

    def delete(self, file_path: str) -> DeleteResult:
        return run_sync(self.adelete(file_path))

    def grep(
        self, pattern: str, path: str | None = None, glob: str | None = None, *, max_count: int | None = None
    ) -> GrepResult:
        return run_sync(self.agrep(pattern, path, glob, max_count=max_count))

    def glob(self, pattern: str, path: str | None = None) -> GlobResult:
        return run_sync(self.aglob(pattern, path))

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return run_sync(self.aupload_files(files))

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return run_sync(self.adownload_files(paths))

    async def _places(self) -> Places:
        await self._box.start()
        return Places(self._box.workdir)


def _renamed(error: str | None, real: str, asked: str) -> str | None:
    return error and error.replace(f"'{real}'", f"'{asked}'", 1)
