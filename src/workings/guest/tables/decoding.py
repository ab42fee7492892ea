"""From a file's bytes to its text."""

import codecs
import gzip
import io
import re
from pathlib import Path
from typing import Any, BinaryIO, TextIO, cast

from .report import Report, TableError

GZIP_MAGIC = b"\x1f\x8b"
MAX_UNPACKED = 2 << 30
# Real data packs 5 to 50 times. Small files are let through whatever their ratio.
MAX_RATIO, ALWAYS_UNPACKED = 200, 32 << 20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# What spreadsheets save in, besides cp1252. A wider list makes short samples go wrong more often.
_LEGACY = ["cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "mac_roman"]
_LEGACY += ["cp932", "gb18030", "cp949", "big5", "euc_jp", "koi8_r"]
_WESTERN_FALLBACK = "workings-cp1252"


def check_unpacked(size: int, packed: int) -> None:
    limit = min(MAX_UNPACKED, max(ALWAYS_UNPACKED, packed * MAX_RATIO))
    if size > limit:
        raise TableError(f"The file's {packed:,} bytes unpack to more than the limit of {limit:,}.")


class _BoundedGzip(io.RawIOBase):
    def __init__(self, path: Path) -> None:
        self._packed = path.stat().st_size
        self._stream = gzip.GzipFile(path)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(buffer)
        check_unpacked(self._stream.tell(), self._packed)
        return count

    def close(self) -> None:
        self._stream.close()
        super().close()


def open_bytes(path: Path) -> BinaryIO:
    """The content of a plain or gzipped file."""
    with path.open("rb") as file:
        packed = file.read(2) == GZIP_MAGIC
    return cast(BinaryIO, io.BufferedReader(_BoundedGzip(path))) if packed else path.open("rb")


def open_text(path: Path, encoding: str | None, report: Report) -> TextIO:
    """The file as text without a byte-order mark, with every kind of line end read as one."""
    errors = "strict"
    if encoding is None:
        encoding, errors = _detect(path, report)
    if codecs.lookup(encoding).name == "utf-8":
        encoding = "utf-8-sig"
    return io.TextIOWrapper(open_bytes(path), encoding=encoding, errors=errors)


def wide_encoding(start: bytes) -> str | None:
    """UTF-16 or UTF-32, told by the byte-order mark or by the zero in every second byte."""
    for mark, name in _MARKS:
        if start.startswith(mark):
            return name
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) < len(start) / 50:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _detect(path: Path, report: Report) -> tuple[str, str]:
    with open_bytes(path) as file:
        block = file.read(1 << 20)
        if wide := wide_encoding(block[:4096]):
            report.steps.add(f"Read the text as {wide}.")
            return wide, "strict"
        # All of it is checked: the first accent may come after a million lines.
        decoder = codecs.getincrementaldecoder("utf-8")()
        sound = 0
        try:
            while block:
                sound += len(block) - len(decoder.decode(block))
                block = file.read(1 << 20)
            decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            return _not_utf8(error.object, sound > 3, report)
    return "utf-8", "strict"


def _not_utf8(block: bytes, utf8_before: bool, report: Report) -> tuple[str, str]:
    text = block.decode(errors="replace")
    broken = text.count("\ufffd")
    if utf8_before or len(re.findall(r"[^\x00-\x7f]", text)) > 2 * broken:
        report.warnings.add(
            "The file is UTF-8 with some bytes that are not; read those as cp1252. Set encoding to overrule."
        )
        return "utf-8", _WESTERN_FALLBACK
    # Each once: to the detector, one value repeated down a column looks like noise.
    fields = dict.fromkeys(re.split(rb"[\r\n\t,;\"]", block))
    words = [word for word in fields if not word.isascii()][:2000]
    encoding = _legacy_encoding(b" ".join(words))
    report.warnings.add(
        f"The file is not UTF-8; guessed {encoding}, which gives "
        f"{words[0][:40].decode(encoding, 'replace')!r}. Set encoding if that looks wrong."
    )
    return encoding, _WESTERN_FALLBACK if encoding == "cp1252" else "strict"


def _legacy_encoding(words: bytes) -> str:
    # Statistics do badly on a few accents, and Western text is by far the likeliest source of those.
    western = words.decode("cp1252", "replace")
    unlikely = (
        r"[À-ÿ]{4}|[^\x00-\x7f\xa0]{5}|[a-z][^\x00-\x7fÀ-ÿšžœŠŽŒ’´–—·\xa0\xad][a-z]|[\ufffdƒ†‡ˆ‰¤¦¨¬¯¸]"
    )
    if len(re.findall(unlikely, western)) <= western.count(" ") / 20:
        return "cp1252"
    from charset_normalizer import from_bytes

    best = from_bytes(words, cp_isolation=_LEGACY).best()
    return best.encoding if best else "cp1252"


def _as_western(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_WESTERN_FALLBACK, _as_western)
