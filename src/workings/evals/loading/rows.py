"""The rows of a data set in CSV, JSON Lines or JSON, with every number as it was written."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from workings.errors import InputError, LimitError

DATA_ENDINGS = (".csv", ".tsv", ".jsonl", ".ndjson", ".json")
Row = tuple[str, dict[str, Any]]
"""Where it is, such as `line 3`, and its values by column."""

_MOST_MB = 64
_MOST_ROWS = 100_000
_SEPARATORS = ",;\t|"
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)


def read_rows(path: Path) -> list[Row]:
    text = read_text(path)
    rows: list[Row] = []
    for row in (_delimited if path.suffix.lower() in (".csv", ".tsv") else _records)(text, path):
        if len(rows) == _MOST_ROWS:
            raise LimitError(f"{path} has more than {_MOST_ROWS:,} rows, the limit for a data set.")
        rows.append(row)
    if not rows:
        raise InputError(f"{path} has no rows.")
    return rows


def read_text(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > _MOST_MB << 20:
        raise LimitError(f"{path} is larger than the limit of {_MOST_MB} MB.")
    content = path.read_bytes()
    try:
        text = content.decode(json.detect_encoding(content))  # by its mark, or by where the zeros are
    except UnicodeDecodeError:
        text = _as_western(content)
    if "\0" in text:
        raise InputError(f"{path} cannot be read as text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _as_western(content: bytes) -> str:
    """What a spreadsheet saves. Anything else would be misread, so it is left with a zero in it."""
    text = content.decode("cp1252", "replace")
    marked = content.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return "\0" if marked or re.search(r"\ufffd|[^\x00-\x7f\xa0]{4}|[ÂÃ][\x80-\xbf]", text) else text


def _lines_above_header(text: str) -> int:
    """A header has at least two names, and a title or an empty line does not."""
    for number, line in enumerate(text[:100_000].split("\n")[:20]):
        cells = re.split(f"[{_SEPARATORS}]", re.sub(r'"[^"]+"', "name", line))
        if line.startswith("sep=") or sum(bool(cell.strip('" ')) for cell in cells) > 1:
            return number
    return 0


def _delimited(text: str, path: Path) -> Iterator[Row]:
    file = io.StringIO(text)
    skipped = _lines_above_header(text)
    first = [file.readline() for _ in range(skipped + 1)][-1]
    if stated := re.fullmatch(r"sep=(.)\n", first):
        separator, skipped = stated[1], skipped + 1
    else:
        separator = max(_SEPARATORS, key=re.sub(r'"[^"]*"', "", first).count)
        file.seek(file.tell() - len(first))
    csv.field_size_limit(max(csv.field_size_limit(), _MOST_MB << 20))
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        header = [name.strip() for name in next(reader, [])]
        if len(set(named := [name for name in header if name])) < len(named):
            raise InputError(f"{path}, line {line}: two columns have the same name.")
        line = skipped + reader.line_num + 1
        for cells in reader:
            if any(map(str.strip, cells[len(header) :])):
                raise InputError(
                    f"{path}, line {line}: there are {len(cells)} values for {len(header)} columns. "
                    f"Put quotes around text that has {separator!r} in it."
                )
            if any(map(str.strip, cells)):
                yield f"line {line}", {name: cell for name, cell in zip(header, cells, strict=False) if name}
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: this is not valid CSV: {error}. Check its quotes.") from None


def _records(text: str, path: Path) -> Iterator[Row]:
    """Whatever the file's ending: one object after another, a list of them, or an object around that list."""
    position, line = 0, 1
    while (start := _after_space(text, position)) < len(text):
        line += text.count("\n", position, start)
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: this is not valid JSON: {error.msg}.") from None
        except RecursionError:
            raise InputError(f"{path}, line {line}: this is nested too deeply.") from None
        rows = [(f"line {line}", value)]
        if position == 0 and _after_space(text, end) == len(text) and (items := _list_in(value)) is not None:
            rows = [(f"item {number}", item) for number, item in enumerate(items, 1)]
        for place, row in rows:
            if not isinstance(row, dict):
                raise InputError(f"{path}, {place}: a row must be a JSON object, not {row!r:.80}.")
            yield place, row
        position, line = end, line + text.count("\n", start, end)


def _after_space(text: str, position: int) -> int:
    return space.end() if (space := _SPACE.match(text, position)) else position


def _list_in(value: object) -> list[Any] | None:
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None
    lists = [item for item in value.values() if isinstance(item, list) and item and isinstance(item[0], dict)]
    return lists[0] if len(lists) == 1 else None
