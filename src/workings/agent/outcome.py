"""What came of one step, and how it is shortened for the model. The trace keeps all of it."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from workings.models import Image
from workings.sandbox import Artifact, Cell, CellError
from workings.tools.records import ToolCall

OnOutput = Callable[[str, str], None]

_IMAGE_SIGNATURES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg"}
_IMAGE_BYTES = 3_500_000  # providers refuse 5 MB once it is in base64
_IMAGES_A_STEP = 4
_FRAME = re.compile(r'^  File "(.*?)", line \d+.*\n(?:    .*\n)*', re.MULTILINE)
_MARKERS = re.compile(r"^ +[~^]+ *\n", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Outcome:
    ok: bool
    printed: str = ""
    warnings: str = ""
    """What went to stderr."""
    value: str = ""
    error: str = ""
    """The trimmed traceback, or why the step was stopped."""
    artifacts: tuple[Artifact, ...] = ()
    images: tuple[Image, ...] = ()
    """An image that the model asked to view."""
    state_kept: bool = True
    calls: tuple[ToolCall, ...] = ()

    def pictures(self) -> tuple[Image, ...]:
        """What a model that sees images is shown."""
        made = [
            item
            for item in self.artifacts
            if item.media_type in _IMAGE_SIGNATURES.values()
            and not item.saved_as
            and item.size <= _IMAGE_BYTES
        ]
        return (*self.images, *filter(None, (as_image(item.read()) for item in made[:_IMAGES_A_STEP])))


def outcome_of(cell: Cell) -> Outcome:
    error = trimmed(cell.error) if cell.error else ""
    if not cell.ok and not error:
        error = f"Exit status {cell.exit_code}." if cell.exit_code else f"The step ended with: {cell.status}."
    return Outcome(
        ok=cell.ok,
        printed=cell.stdout,
        warnings=cell.stderr,
        value=cell.value or "",
        error=error,
        artifacts=cell.artifacts,
        state_kept=cell.state_kept,
        calls=cell.calls,
    )


def as_image(data: bytes) -> Image | None:
    """Judged by content, since one file that only has an image's name would fail every later request."""
    kind = next((kind for start, kind in _IMAGE_SIGNATURES.items() if data.startswith(start)), None)
    return Image(data, kind) if kind and len(data) <= _IMAGE_BYTES else None


def trimmed(error: CellError) -> str:
    """The last traceback of a chain, without the frames inside libraries."""
    last = error.traceback.rpartition("Traceback (most recent call last):\n")[2]
    own = _FRAME.sub(lambda frame: "" if _is_library(frame[1]) else frame[0], last)
    return _MARKERS.sub("", own).strip("\n") or f"{error.name}: {error.message}"


def _is_library(path: str) -> bool:
    return path.endswith((".pyx", ".pxi")) or any(
        part in path for part in ("/lib/python", "/guest/", "<frozen ")
    )


def cut(text: str, limit: int) -> str:
    """The start and the end of a long text, in whole lines where there are any, so no number is split."""
    if len(text) <= limit:
        return text
    head, tail = text[: limit // 2], text[len(text) - limit // 2 :]
    head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
    return f"{head}\n[{len(text) - len(head) - len(tail):,} characters cut]\n{tail}"
