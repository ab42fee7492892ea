"""Opens a file as its ending says, and looks at what it holds."""

import ast
import contextlib
import gzip
import html
import json
import os
import re
import sqlite3
import tarfile
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from . import images, tables
from .cells import is_number, same
from .reading import Malformed, ending_of, opening, text_of

_IMAGES = ("png", "jpg", "jpeg", "gif", "webp", "bmp", "tif", "tiff")
_OFFICE = {
    "docx": "word/document.xml",
    "pptx": "ppt/presentation.xml",
    "odt": "content.xml",
    "ods": "content.xml",
}
_MAX_MEMBER_BYTES = 16 << 20


@dataclass
class Contents:
    text: str = ""
    members: list[str] = field(default_factory=list)
    sheets: list[str] = field(default_factory=list)


def problem(
    name: str, contains: list[str], members: list[str], sheets: list[str], values: list[Any]
) -> str | None:
    if not os.path.getsize(name):
        return f"{name} is empty."
    try:
        with opening(name, ending_of(name).upper() or "a file"):
            contents = _read(name)
        with opening(name, "JSON"):
            for value in values:
                if difference := _json_difference(json.loads(text_of(name)), value, "$"):
                    return f"{name} has {difference}."
    except Malformed as error:
        return str(error)
    text = _folded(contents.text)
    for words in contains:
        edge = r"(?<!\d)" * words[0].isdigit(), r"(?!\d)" * words[-1].isdigit()
        if not re.search(re.escape(_folded(words)).join(edge), text):
            return f"{name} does not contain {words!r}."
    for member in members:
        if not any(f"/{found}".endswith(f"/{member}") for found in contents.members):
            return f"{name} has no member {member!r}, only {contents.members[:8]}."
    for sheet in sheets:
        if _folded(sheet) not in map(_folded, contents.sheets):
            return f"{name} has no sheet {sheet!r}, only {contents.sheets[:8]}."
    return None


def blank(name: str) -> str | None:
    """Why this is no picture of anything."""
    ending = ending_of(name)
    try:
        with opening(name, ending.upper()):
            if ending == "svg":
                is_blank = sum(1 for _ in ElementTree.parse(name).iterfind(".//{*}path")) < 2
            elif ending == "pdf":
                import pypdf

                streams = (page.get_contents() for page in pypdf.PdfReader(name).pages)
                is_blank = all(stream is None or len(stream.get_data()) < 200 for stream in streams)
            else:
                is_blank = images.is_blank(images.opened(name))
    except Malformed as error:
        return str(error)
    return f"{name} is blank." if is_blank else None


def _folded(text: str) -> str:
    return " ".join(text.split()).casefold()


def _read(name: str) -> Contents:
    ending = ending_of(name)
    if ending in _IMAGES:
        images.opened(name)
        return Contents()
    if ending == "pdf":
        import pypdf

        return Contents("\n".join(page.extract_text() for page in pypdf.PdfReader(name).pages))
    if ending in ("xlsx", "parquet"):
        cells = (
            cell for grid in tables.read(name, ending) for row in grid for cell in row if cell is not None
        )
        return Contents(" ".join(map(str, cells)), sheets=_sheets(name) if ending == "xlsx" else [])
    if ending == "zip" or ending in _OFFICE:
        return _zipped(name, ending)
    if name.lower().endswith((".tar", ".tar.gz", ".tgz")):
        with tarfile.open(name, "r:" if ending == "tar" else "r:gz") as archive:
            return Contents(members=archive.getnames())
    if ending == "gz":
        return Contents(gzip.decompress(Path(name).read_bytes()).decode(errors="replace"))
    if ending in ("db", "sqlite", "sqlite3"):
        with contextlib.closing(sqlite3.connect(name)) as database:
            return Contents("\n".join(database.iterdump()))
    return Contents(_text(name, ending))


def _sheets(name: str) -> list[str]:
    with zipfile.ZipFile(name) as archive:
        workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    return [sheet.get("name", "") for sheet in workbook.iterfind(".//{*}sheet")]


def _zipped(name: str, ending: str) -> Contents:
    with zipfile.ZipFile(name) as archive:
        if damaged := archive.testzip():
            raise ValueError(f"{damaged} is damaged")
        small = [item for item in archive.infolist() if item.file_size <= _MAX_MEMBER_BYTES]
        text = "\n".join(archive.read(item).decode(errors="replace") for item in small)
        if ending in _OFFICE:
            ElementTree.fromstring(archive.read(_OFFICE[ending]))
            text = html.unescape(re.sub(r"<[^<>]*>", "", re.sub(r"</\w+:p>", " ", text)))
        return Contents(text, archive.namelist())


def _text(name: str, ending: str) -> str:
    if ending not in ("txt", "md", "csv", "tsv", "json", "jsonl", "ipynb", "xml", "svg", "html", "htm", "py"):
        return Path(name).read_bytes().decode(errors="replace")
    text = text_of(name)
    if ending in ("csv", "tsv", "jsonl"):
        tables.read(name, ending)
    elif ending in ("json", "ipynb"):
        return f"{text}\n{json.dumps(json.loads(text), ensure_ascii=False)}"
    elif ending == "py":
        ast.parse(text)
    elif ending in ("xml", "svg"):
        return f"{text}\n{' '.join(ElementTree.parse(name).getroot().itertext())}"
    elif ending in ("html", "htm"):
        if not re.search(r"<[a-zA-Z][^<>]*>", text):
            raise ValueError("it has no tags")
        return f"{text}\n{html.unescape(re.sub(r'<[^<>]*>', ' ', text))}"
    return text


def _json_difference(found: Any, wanted: Any, path: str) -> str | None:
    if isinstance(wanted, dict) and isinstance(found, dict):
        if odd := sorted(wanted.keys() ^ found.keys()):
            return f"{'no' if odd[0] in wanted else 'the extra'} key {odd[0]!r:.40} at {path}"
        parts = [(found[key], wanted[key], f"{path}.{key}") for key in wanted]
    elif isinstance(wanted, list) and isinstance(found, list):
        if len(found) != len(wanted):
            return f"{len(found)} items at {path}, not {len(wanted)}"
        parts = [(found[at], item, f"{path}[{at}]") for at, item in enumerate(wanted)]
    elif is_number(found) == is_number(wanted) and same(found, wanted, None):
        return None
    else:
        return f"{json.dumps(found):.60} at {path}, not {json.dumps(wanted):.60}"
    return next(filter(None, (_json_difference(*part) for part in parts)), None)
