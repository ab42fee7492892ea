"""Tells what a file is from its content, since endings lie, and opens the tables in it."""

import contextlib
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from .decoding import open_bytes, wide_encoding
from .delimited import read_delimited
from .grid import Sheets
from .options import Options
from .parquet import read_parquet
from .records import open_json
from .report import NotATableError, TableError, quoted, shorten
from .separators import guess_separator
from .workbooks import open_xls, open_xlsx

TABLE_FORMATS = ("csv", "json", "jsonl", "xlsx", "xls", "parquet")
_TEXT_ENDINGS = {".csv": "csv", ".tsv": "csv", ".psv": "csv", ".tab": "csv", ".json": "json"}
_TEXT_ENDINGS |= {".jsonl": "jsonl", ".ndjson": "jsonl", ".geojson": "json"}
_BINARY_ENDINGS = (".xlsx", ".xlsm", ".xls", ".parquet", ".pq")
_IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff")
_IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0\0\0", re.DOTALL)
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")


def identify(path: Path) -> str:
    """One of TABLE_FORMATS, or image, pdf, zip, text or binary."""
    if path.is_dir():
        raise TableError("It is a folder, not a file.")
    if not path.is_file():
        beside = sorted(other.name for other in path.parent.glob("[!.]*"))
        raise FileNotFoundError(
            f"There is no file {str(path)!r}. The folder has {quoted(beside, 10) or 'none'}."
        )
    with open_bytes(path) as file:
        start = file.read(1 << 16)
    ending = Path(path.name.lower().removesuffix(".gz")).suffix
    expects_table = ending in _TEXT_ENDINGS or ending in _BINARY_ENDINGS
    if found := _by_signature(path, start, ending):
        return found
    encoding = wide_encoding(start[:4096])
    text = start.decode(encoding or "utf-8", "replace").lstrip("\ufeff")
    if len(start) < 1 << 16 and not text.strip() and (expects_table or ending in (".pdf", *_IMAGE_ENDINGS)):
        raise TableError("The file is empty.")
    if len(start) < 1 << 16 and expects_table and not text.strip(',;|" \t\r\n'):
        raise TableError("It holds no data, only separators.")
    if ending in _IMAGE_ENDINGS or ending == ".pdf":
        return "pdf" if ending == ".pdf" else "image"
    if len(_CONTROL.findall(text.encode())) > len(text) / 100 or text.count("\0") > len(text) * 0.9:
        if expects_table:
            raise TableError(f"Its name ends in {ending}, but it holds other binary data: it may be damaged.")
        return "binary"
    return _kind_of_text(text.replace("\r\n", "\n").replace("\r", "\n"), ending, expects_table)


def _by_signature(path: Path, start: bytes, ending: str) -> str | None:
    if start.startswith(b"PAR1") and (b"\x15" in start[:16] or ending in _BINARY_ENDINGS):
        return "parquet"
    if start.startswith(b"%PDF-"):
        return "pdf"
    if _IMAGE.match(start):
        return "image"
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        if ending in (".xlsx", ".xlsm") and "EncryptedPackage".encode("utf-16-le") in path.read_bytes():
            raise TableError("The workbook is protected by a password. Save a copy without one.")
        return "xls" if ending in _BINARY_ENDINGS or ending in _TEXT_ENDINGS or not ending else "binary"
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
        if ending in (".ods", ".xlsb", ".numbers"):
            raise TableError(f"{ending} workbooks are not supported. Save it as xlsx or CSV.")
        return "xlsx" if "xl/workbook.xml" in names or ending in (".xlsx", ".xlsm") else "zip"
    return None


def _kind_of_text(text: str, ending: str, expects_table: bool) -> str:
    if expects_table and re.match(r"\s*<(!doctype|html|\?xml|table|head|body|meta)", text, re.IGNORECASE):
        raise TableError(f"Its name ends in {ending}, but it is a web page or XML. Save it as xlsx or CSV.")
    if expects_table and text.startswith("version https://git-lfs"):
        raise TableError("It is a Git LFS pointer, not the data. Fetch that with git lfs pull.")
    by_ending = _TEXT_ENDINGS.get(ending)
    if by_ending in ("json", "jsonl"):
        return by_ending
    if not expects_table and ending not in ("", ".txt", ".dat", ".data"):
        return "text"
    if re.match(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', text):
        return "json"
    if by_ending:
        return by_ending
    separator, evenness = guess_separator(text)
    # Prose has commas too, but a space after each of them.
    prose = separator == "," and text.count(", ") > 0.8 * text.count(",") and not re.search(r", \d", text)
    if separator and evenness >= 0.85 and text.strip().count("\n") and not prose:
        return "csv"
    if expects_table:
        raise TableError(f"Its name ends in {ending}, but it is text that starts {shorten(text, 40)!r}.")
    return "text"


@contextlib.contextmanager
def open_tables(path: Path, file_format: str, options: Options) -> Iterator[Sheets]:
    """A reader for each table of the file, by sheet name."""
    if file_format in ("xlsx", "xls"):
        with (open_xlsx if file_format == "xlsx" else open_xls)(path) as sheets:
            yield sheets
    elif file_format in ("json", "jsonl"):
        yield open_json(path, options, lines=file_format == "jsonl")
    elif file_format == "parquet":
        yield {None: lambda: read_parquet(path)}
    elif file_format in ("csv", "text"):
        yield {None: lambda: read_delimited(path, options)}
    else:
        advice = {"image": "PIL.Image.open", "pdf": "pypdf.PdfReader", "zip": "zipfile.ZipFile"}
        raise NotATableError(
            f"It is not a table ({file_format}). Read it with {advice.get(file_format, 'open')}."
        )


def cause_of(error: Exception) -> str:
    """A reader's failure in words. On a damaged file the libraries raise nearly every kind of error."""
    if isinstance(error, TableError | FileNotFoundError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Reading it takes more memory than is allowed."
    if isinstance(error, RecursionError):
        return "It is nested too deeply to read."
    if isinstance(error, ImportError):
        return f"Reading it needs the library {error.name}. Install workings[data]."
    if isinstance(error, UnicodeDecodeError):
        return f"It is not {error.encoding} text ({error.reason}). Set encoding to the right one."
    return f"The file is damaged or cut off ({type(error).__name__}: {shorten(str(error), 160)!r})."
