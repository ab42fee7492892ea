"""What the readers share."""

import codecs
import contextlib
from collections.abc import Iterator
from pathlib import Path


class Malformed(Exception):
    """The file is not what its name says."""


@contextlib.contextmanager
def opening(name: str, kind: str) -> Iterator[None]:
    """Whatever a parser raises is the file's fault. A library that is not installed is not."""
    try:
        yield
    except (ImportError, Malformed):
        raise
    except Exception as error:
        raise Malformed(
            f"{name} does not open as {kind}: {str(error)[:150] or type(error).__name__}"
        ) from None


def text_of(name: str) -> str:
    data = Path(name).read_bytes()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    if b"\0" in data or data.startswith((b"%PDF-", b"PAR1")):
        raise ValueError("it is not text")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252")


def ending_of(name: str) -> str:
    return Path(name).suffix.lower().lstrip(".")
