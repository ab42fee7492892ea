"""Made-up tables, and their bytes. The same rows always give the same bytes, since a suite's hash covers them."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from random import Random
from typing import Any

Row = dict[str, Any]

REGIONS = ("North", "South", "East", "West")
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def amount(rng: Random, low: float, high: float, places: int = 2) -> float:
    return round(rng.uniform(low, high), places)


def dealt(rng: Random, names: Sequence[str], count: int) -> list[str]:
    """`count` labels in random order, with every name there on every seed."""
    labels = [*names, *names, *rng.choices(names, k=count - 2 * len(names))]
    rng.shuffle(labels)
    return labels


def ledger(
    rng: Random, columns: str, groups: Sequence[str], low: float, high: float, count: int = 60
) -> list[Row]:
    """Rows of an id, a group and an amount, under the three comma-separated names in `columns`."""
    key, group, value = columns.split(",")
    return [
        {key: f"{key[0].upper()}{1001 + index}", group: name, value: amount(rng, low, high)}
        for index, name in enumerate(dealt(rng, groups, count))
    ]


def days(first: str, count: int) -> list[str]:
    return [str(date.fromisoformat(first) + timedelta(offset)) for offset in range(count)]


def column(rows: Iterable[Row], name: str, **where: object) -> list[Any]:
    return [row[name] for row in rows if all(row[key] == value for key, value in where.items())]


def grouped(rows: Iterable[Row], key: str, value: str) -> dict[Any, list[Any]]:
    groups: dict[Any, list[Any]] = {}
    for row in rows:
        groups.setdefault(row[key], []).append(row[value])
    return dict(sorted(groups.items()))


def as_csv(rows: Sequence[Row], separator: str = ",") -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=separator, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_zip(members: Mapping[str, str | bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member)  # dated 1980, not now
    return content.getvalue()


def as_xlsx(sheets: Mapping[str, Sequence[Row]]) -> bytes:
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.append(list(rows[0]))
        for row in rows:
            sheet.append(list(row.values()))
    book.save(content := io.BytesIO())
    with zipfile.ZipFile(content) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    properties = "docProps/core.xml"
    members[properties] = re.sub(rb"\d{4}-[\d-]+T[\d:.]+Z", b"2024-01-01T00:00:00Z", members[properties])
    return as_zip(members)
