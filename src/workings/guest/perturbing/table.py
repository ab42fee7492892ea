"""What each round does to the rows of a table.

values      changes the measurements, and leaves ids, years and codes, which code often selects by
rows        also drops some rows and repeats more
categories  deals the labels anew, and adds rows with labels that were not there
keys        changes ids, years, codes and dates too
gaps        empties a few cells, and repeats a row exactly
"""

import random
import re
from collections.abc import Callable, Sequence
from typing import Any

from .values import as_whole, is_date, is_number, other_date, other_number

Row = list[Any]

_KEY_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|key|code|zip|year|month|day|week|quarter)\W*$)|[a-z]I[dD]$")
_TOTAL = re.compile(r"\W*(?:grand |sub)?(?:totals?|sum|summe|gesamt)\b", re.I)
_MOST_CODES = 12
_MOST_ADDED = 1000


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


class Change:
    def __init__(self, name: str, seed: str) -> None:
        self.name = name
        self.chance = random.Random(f"{name} {seed}")

    def of_sheet(self, rows: list[Row], header_row: int | None) -> list[Row]:
        """Rows as people save them: titles, a header, the data, then totals and notes."""
        filled = [sum(not is_blank(value) for value in row) for row in rows]
        widest = max(filled[:50], default=0)
        if not widest:
            return rows
        first = next(n for n, count in enumerate(filled) if count >= min(widest, max(2, widest * 0.6)))
        start = header_row if header_row is not None else first + _is_header(rows[first])
        end = len(rows)
        while end > start and (filled[end - 1] < min(2, widest) or _is_total(rows[end - 1])):
            end -= 1
        names = rows[start - 1] if 0 < start <= len(rows) else []
        if end - start > 2 and not any(map(is_number, rows[start])) and any(map(is_number, rows[start + 1])):
            start += 1  # a row of units, or the second row of a header
        # Code may read a figure straight from a row of totals.
        below = [[self.of_value(value) for value in row] for row in rows[end:]]
        return [*rows[:start], *self.of_rows(rows[start:end], names), *below]

    def of_value(self, value: Any) -> Any:
        return other_number(value, self.chance) if is_number(value) else value

    def of_rows(self, rows: list[Row], names: Sequence[Any]) -> list[Row]:
        if not rows:
            return rows
        kinds = [_kind(rows, at, names) for at in range(max(map(len, rows)))]
        if "measure" not in kinds:
            kinds = ["measure" if kind == "code" else kind for kind in kinds]
        labels = [at for at, kind in enumerate(kinds) if kind == "label"]
        if self.name == "rows":
            rows = self._resampled(rows)
        elif self.name == "categories":
            rows = self._relabelled(rows, labels)
        for at, kind in enumerate(kinds):
            if kind == "measure" or (self.name == "keys" and kind in ("code", "key")):
                self._change_column(rows, at, is_number, other_number)
            elif self.name == "keys" and kind == "date":
                self._change_column(rows, at, is_date, other_date)
        if self.name == "gaps":
            self._spoil(rows, len(kinds))
        return rows

    def _change_column(
        self,
        rows: list[Row],
        at: int,
        fits: Callable[[Any], bool],
        other: Callable[[Any, random.Random], Any],
    ) -> None:
        for row in rows:
            if at < len(row) and fits(row[at]):
                row[at] = other(row[at], self.chance)

    def _some(self, rows: list[Row], share: float) -> list[Row]:
        return self.chance.sample(rows, min(max(1, int(len(rows) * share)), _MOST_ADDED))

    def _resampled(self, rows: list[Row]) -> list[Row]:
        dropped = {id(row) for row in self._some(rows, 0.15)} if len(rows) > 8 else set()
        kept = [row for row in rows if id(row) not in dropped]
        # Every row of a small table is repeated, so that the count of a rare group moves too.
        repeats = (1, 2) if len(rows) <= 5000 else (0, 0, 1)
        return [row.copy() for row in kept for _ in range(1 + self.chance.choice(repeats))]

    def _relabelled(self, rows: list[Row], labels: list[int]) -> list[Row]:
        added = [row.copy() for row in self._some(rows, 0.3)]
        for at in labels:
            holders = [row for row in rows if at < len(row) and isinstance(row[at], str)]
            dealt = self.chance.sample([row[at] for row in holders], len(holders))
            for row, label in zip(holders, dealt, strict=True):
                row[at] = label
            for row in added:
                if (
                    at < len(row)
                    and isinstance(row[at], str)
                    and row[at].lower() not in ("", "true", "false")
                ):
                    row[at] += " new"
        return rows + added

    def _spoil(self, rows: list[Row], width: int) -> None:
        for at in range(width if width > 1 and len(rows) > 2 else 0):
            for row in self._some(rows[1:], 0.03):
                if at < len(row):
                    row[at] = None
        rows.append(rows[0].copy())


def _is_header(row: Row) -> bool:
    numbers = [value for value in row if is_number(value)]
    years = all(1800 <= (as_whole(value) or 0) <= 2100 for value in numbers)
    return years or len(numbers) < len(row) / 3


def _is_total(row: Row) -> bool:
    return any(isinstance(value, str) and _TOTAL.match(value) for value in row[:3])


def _kind(rows: list[Row], at: int, names: Sequence[Any]) -> str:
    sample = [row[at] for row in rows[:: len(rows) // 2000 + 1] if at < len(row) and not is_blank(row[at])]
    if sum(map(is_date, sample)) > len(sample) / 2:
        return "date"
    if sum(map(is_number, sample)) <= len(sample) / 2:
        return "label"
    wholes = [whole for value in sample if (whole := as_whole(value)) is not None]
    if len(wholes) < len(sample):
        return "measure"
    if at < len(names) and _KEY_NAME.search(str(names[at])):
        return "key"
    few = len(set(wholes)) <= min(_MOST_CODES, len(wholes) / 3)
    return "code" if few else "measure"
