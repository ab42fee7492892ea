"""Links from an answer to the files that its run made."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import quote, unquote

from workings.server.openai.wire import Data

_PREFIX = "sandbox:/mnt/data/"
_LINK = re.compile(
    rf"(?<=\]\(){_PREFIX}(?:[^()\n]|\([^()\n]*\)){{1,1024}}(?=\))|{_PREFIX}[^\s()<>`*\"]*[^\s()<>`*\".,;:!?]"
)
_LINKS_ADDED = 50


def cited(answer: str, files: Mapping[str, Data], made: Sequence[str]) -> tuple[str, list[Data]]:
    """The answer is only added to, so that the places of its claims still hold."""
    linked = {annotation["filename"] for annotation in _annotations(answer, files)}
    missing = [name for name in made if name in files and name not in linked][:_LINKS_ADDED]
    links = "\n".join(f"[{_label(name)}]({_PREFIX}{quote(name)})" for name in missing)
    text = f"{answer}\n\n{links}" if links else answer
    return text, _annotations(text, files)


def cited_in_json(answer: str, files: Mapping[str, Data], made: Sequence[str]) -> tuple[str, list[Data]]:
    """Nothing can be added to it, so a file that it does not link is cited at its end, with no text."""
    found = _annotations(re.sub(r"\\.", " \n", answer), files)  # an escape ends a link
    linked = {annotation["filename"] for annotation in found}
    missing = [name for name in made if name in files and name not in linked][:_LINKS_ADDED]
    return answer, found + [_citation(files[name], len(answer), len(answer)) for name in missing]


def _label(name: str) -> str:
    return re.sub(r"[\[\]<>\\`:\s]", " ", name)


def _annotations(text: str, files: Mapping[str, Data]) -> list[Data]:
    found = []
    for link in _LINK.finditer(text):
        name = link[0].removeprefix(_PREFIX)
        if file := files.get(unquote(name)) or files.get(name):
            found.append(_citation(file, *link.span()))
    return found


def _citation(file: Data, start: int, end: int) -> Data:
    about = {"container_id": file["container_id"], "file_id": file["id"], "filename": file["_name"]}
    return {"type": "container_file_citation", **about, "start_index": start, "end_index": end}
