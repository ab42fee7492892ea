"""The facts of files that are not tables."""

import logging
import mimetypes
import zipfile
from pathlib import Path
from typing import Any

from .decoding import open_text
from .options import Options
from .report import Report, TableError, quoted, shorten

_START = 400


def describe_document(path: Path, file_format: str, options: Options) -> dict[str, Any]:
    if file_format == "image":
        return _image(path)
    if file_format == "pdf":
        return {"kind": "pdf", "details": _pdf(path)}
    if file_format == "zip":
        return {"kind": "archive", "details": _archive(path)}
    if file_format == "text":
        return {"kind": "text", "details": _text(path, options)}
    return {"details": {"media_type": mimetypes.guess_type(path)[0] or "application/octet-stream"}}


def _image(path: Path) -> dict[str, Any]:
    from PIL import Image

    try:
        with Image.open(path) as image:
            details = {"width": image.width, "height": image.height, "mode": image.mode}
            image.verify()
            return {"kind": "image", "format": (image.format or "image").lower(), "details": details}
    except Image.DecompressionBombError as error:
        raise TableError(f"The image is too large to open safely: {error}") from None


def _pdf(path: Path) -> dict[str, Any]:
    import pypdf

    # It logs every flaw that it mends.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    with path.open("rb") as file:
        reader = pypdf.PdfReader(file)
        if reader.is_encrypted and not reader.decrypt(""):
            raise TableError("The PDF is protected by a password. Save a copy without one.")
        text = reader.pages[0].extract_text().strip() if reader.pages else ""
        return {"pages": len(reader.pages), "first_page_has_text": bool(text), "start": shorten(text, _START)}


def _archive(path: Path) -> dict[str, Any]:
    """Read from its index alone. Nothing is unpacked."""
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
    return {
        "files": len(members),
        "unpacked_bytes": sum(member.file_size for member in members),
        "names": quoted((member.filename for member in members), 10),
    }


def _text(path: Path, options: Options) -> dict[str, Any]:
    with open_text(path, options.encoding, Report()) as file:
        start = last = file.read(_START + 1)
        lines = start.count("\n")
        while block := file.read(1 << 20):
            lines, last = lines + block.count("\n"), block
        lines += bool(last) and not last.endswith("\n")
        return {
            "lines": lines,
            "encoding": file.encoding.removesuffix("-sig"),
            "start": shorten(start, _START),
        }
