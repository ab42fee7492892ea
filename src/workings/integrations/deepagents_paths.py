"""Where the absolute paths of deepagents are in a sandbox, whose root cannot be written to.

They are folders in the working folder, so they need no mount or further right, count towards its limits, and come
back with it after a restart.
"""

import posixpath
import re

from workings.sandbox.names import USUAL_WORKDIR

_HOME = ".deepagents"
# The model is told of these, and may use them in commands. Only the middleware uses `/blobs`.
_TOLD = ("/large_tool_results", "/conversation_history")
_OWN = (*_TOLD, "/blobs")
_IN_COMMAND = re.compile(rf"(?<![\w./~*?)}}\]-])(?:{'|'.join((*_TOLD, USUAL_WORKDIR))})(?![\w.-])")


class Places:
    def __init__(self, workdir: str) -> None:
        self.home = f"{workdir}/{_HOME}"
        # Under `landlock` the working folder has another path, and a new one after each restart.
        self._real = {folder: self.home + folder for folder in _OWN} | {USUAL_WORKDIR: workdir}

    def real(self, path: str) -> str:
        plain = posixpath.normpath(path)
        for folder, real in self._real.items():
            if _is_within(plain, folder):
                return real + plain.removeprefix(folder)
        return path

    def shown(self, found: str, asked: str) -> str:
        """The name for a real path that was found beneath the path `asked`."""
        if any(_is_within(found, self._real[folder]) for folder in _OWN):
            return found.removeprefix(self.home)
        if (real := self.real(asked)) != asked and _is_within(found, real):
            return posixpath.normpath(asked) + found.removeprefix(real)
        return found

    def in_command(self, command: str) -> str:
        return _IN_COMMAND.sub(lambda folder: self._real[folder[0]], command)


def search_root(path: str | None) -> str:
    """The root means the agent's files. The real one holds the system's libraries, or cannot be listed."""
    return USUAL_WORKDIR if not path or path == "/" else path


def anchored(pattern: str, path: str | None) -> tuple[str, str]:
    """A glob and the folder to search. One that spells out its folder from the root is searched there."""
    if path in (None, "", "/") and (spelled := re.fullmatch(r"((?:/[^/*?\[{]+)+)(/.+)", pattern)):
        return spelled[2], spelled[1]
    return pattern, search_root(path)


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")
