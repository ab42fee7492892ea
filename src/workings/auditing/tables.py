"""Puts a step's numbers into labelled columns. A sandbox's record goes before what the text suggests."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile

from workings.auditing.figures import Figure, plain_figure
from workings.auditing.index import SizeIndex
from workings.auditing.outputs import Cell
from workings.auditing.values import AGGREGATE_WORDS, PERIOD, WHOLE_WORDS, Column, Dimension, Label, Value
from workings.auditing.words import LOOSE_WORDS, Words, tidy, tokens_in, words_of
from workings.records.derivation import Derivation, Shown

_AGGREGATES = {"sum": "total", "cumsum": "total", "size": "count", "nunique": "count"}


@dataclass(frozen=True)
class _Known:
    """What is known of a printed number besides its text."""

    number: float
    derivation: Derivation | None
    place: tuple[int, int, int] | None = None


def values_in(
    cells: Sequence[Cell], lines: Sequence[str], shown: Sequence[Shown], read: dict[Cell, Derivation]
) -> list[Value]:
    """`read` has the derivations that the code suggests, for a step with no record."""
    printed, filters = _Printed(cells), _Filters()
    known = {cell: _Known(cell.figure.value, derivation) for cell, derivation in read.items()}
    values = []
    for at, table in enumerate(shown):
        if table.rows:
            values += _of_table(table, at, printed, filters)
        elif (number := table.columns[0].numbers[0]) is not None and (cell := printed.take(number)):
            known[cell] = _Known(_as_printed(number, cell.figure), table.columns[0].derivation, (at, 0, 0))
    tables: dict[int, list[Cell]] = defaultdict(list)
    for cell in (cell for cell in cells if cell in known or cell not in printed.taken):
        if cell.in_label:
            values.append(Value(cell, cell.figure.value, Column("", words_of(cell.column))))
        else:
            tables[cell.table].append(cell)
    for own in tables.values():
        by_hand = [cell for cell in own if not cell.in_grid]
        values += _of_grid([cell for cell in own if cell.in_grid], lines, known, filters)
        values += _of_lines(by_hand, lines, known, filters)
    for column in dict.fromkeys(value.column for value in values):
        # Groups that a loop printed one by one are all there unless the record knows of others.
        if (
            not column.is_whole
            and column.derivation
            and column.derivation.groups
            and not column.values[0].cell.in_grid
        ):
            column.is_whole = [len(each.labels) for each in column.dimensions] == [len(column.values)]

        _find_its_total(column)
    return values


def _as_printed(number: float, figure: Figure) -> float:
    """It may have been formatted as a percentage, or before a "k"."""
    return min(
        (number * figure.scale, number * 100, number), key=lambda each: abs(abs(each) - abs(figure.value))
    )


def _find_its_total(column: Column) -> None:
    """A first or last row that is the sum of the others is the whole, whatever it is called."""
    values = column.values
    if len(values) > 3 and len(column.dimensions) == 1 and not column.dimensions[0].is_time:
        total = sum(value.number for value in values)
        for value in (values[0], values[-1]):
            if abs(value.number) > 50 and abs(2 * value.number - total) < 0.004 * abs(value.number):
                next(key for key in value.keys if key.dimension in column.dimensions).is_whole = True


def _value(cell: Cell, column: Column, keys: tuple[Label, ...], known: _Known | None) -> Value:
    known = known or _Known(cell.figure.value, None)
    column.derivation = column.derivation or known.derivation
    column.words |= _words_of(known.derivation) if not column.values else frozenset()
    column.values.append(
        Value(cell, known.number, column, keys, known.derivation, bool(known.place), known.place)
    )
    return column.values[-1]


class _Printed:
    """Finds where a recorded number stands in the output."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        self._cells, self._line = cells, 0
        self.taken: set[Cell] = set()

    @cached_property
    def _index(self) -> SizeIndex[Cell]:
        return SizeIndex(
            (cell.figure.value / cell.figure.scale, cell) for cell in self._cells if not cell.in_label
        )

    def take(self, number: float, labels: Words = frozenset()) -> Cell | None:
        found = []
        for size in (abs(number), abs(number) * 100):
            for cell in self._index.around(size):
                figure = cell.figure
                is_close = (
                    abs(abs(figure.value) / figure.scale - size) <= figure.place / figure.scale * 0.5001
                )
                if is_close and cell not in self.taken and (size == abs(number) or figure.unit):
                    found.append(cell)
        if not found:
            return None
        cell = min(
            found,
            key=lambda c: (bool(labels) and labels.isdisjoint(words_of(c.row)), c.line < self._line, c.line),
        )
        self.taken.add(cell)
        self._line = cell.line
        return cell


class _Filters:
    """Single numbers of one measure that were filtered to different labels are a column, as if grouped."""

    def __init__(self) -> None:
        self._dimensions: dict[str, Dimension] = {}
        self._columns: dict[object, Column] = {}

    def keys(self, derivation: Derivation | None, leave_out: Sequence[str] = ()) -> tuple[Label, ...]:
        labels = []
        for key in derivation.keys if derivation else ():
            if key.value and key.value not in leave_out and not (key.column and key.column in leave_out):
                dimension = self._dimensions.setdefault(key.column or str(key.others), Dimension(key.column))
                labels.append(dimension.label(key.value))
                for other in filter(None, key.others):
                    dimension.label(other)
        return tuple(label for label in labels if not label.is_whole)

    def column(self, name: str, derivation: Derivation | None, keys: Sequence[Label]) -> Column:
        own = words_of(name).difference(*(key.tokens for key in keys))
        column = Column(name, own, is_whole=False)
        if not (derivation and keys):
            return column
        measure = re.sub(r" \[[^]]*\]", "", derivation.measure)
        column = self._columns.setdefault(
            (measure, derivation.stages[:1], tuple(k.dimension for k in keys)), column
        )
        return (
            column
            if all(value.keys != tuple(keys) for value in column.values)
            else replace(column, values=[])
        )


def _words_of(derivation: Derivation | None) -> Words:
    if not derivation:
        return frozenset()
    return words_of(
        " ".join((*derivation.names, _AGGREGATES.get(derivation.aggregate, derivation.aggregate)))
    )


def _of_table(table: Shown, number: int, printed: _Printed, filters: _Filters) -> list[Value]:
    # pandas still calls the rows "date" where they are its quarters or months.
    groups = [
        group for column in table.columns[:1] if column.derivation for group in column.derivation.groups
    ]
    parts = {name: group for name in table.row_names for group in groups if group.endswith(f" of {name}")}
    dimensions = [Dimension(parts.get(name, name)) for name in table.row_names]
    rows = [
        tuple(each.label(text) for each, text in zip(dimensions, row, strict=True) if text)
        for row in table.rows
    ]
    across = [Dimension(name) for name in table.column_names] or [Dimension("")]
    columns = []
    for shown in table.columns:
        derivation = shown.derivation
        is_key = [
            any(key.value == part for key in derivation.keys) if derivation else False for part in shown.name
        ]
        named = zip(
            across[-len(shown.name) :], shown.name[-len(across) :], is_key[-len(across) :], strict=False
        )
        own = tuple(
            each.label(part)
            for each, part, key in named
            if key or each.name or PERIOD.fullmatch(part.lower())
        )
        name = " ".join(shown.name)
        words = words_of(name).difference(*(key.tokens for key in own)) | _words_of(derivation)
        columns.append(
            (
                Column(name, words, [], derivation, table.is_whole),
                own + filters.keys(derivation, (*shown.name, *table.row_names)),
            )
        )
    values = []
    for at, row in enumerate(rows):
        name = " ".join(label.text for label in row)
        for position, (shown, (column, keys)) in enumerate(zip(table.columns, columns, strict=True)):
            if (exact := shown.numbers[at]) is None:
                continue
            cell = printed.take(exact, words_of(name)) if not table.is_plotted else None
            figure = cell.figure if cell and cell.figure.scale == 1 else _figure(exact)
            exact = _as_printed(exact, figure)
            caption, line = (cell.caption, cell.line) if cell else ("", 0)
            own_cell = Cell(figure, line, name, column.name, caption, -1 - number, True)
            place = (number, position, at)
            column.values.append(Value(own_cell, exact, column, row + keys, shown.derivation, True, place))
            values.append(column.values[-1])
    return values if table.is_plotted or any(value.cell.line for value in values) else []


def _figure(number: float) -> Figure:
    figure = plain_figure(f"{number:.0f}" if number.is_integer() else f"{number:.10f}".rstrip("0"))
    return replace(figure, value=number)


def _of_grid(
    cells: list[Cell], lines: Sequence[str], known: dict[Cell, _Known], filters: _Filters
) -> Iterator[Value]:
    if not cells:
        return
    first, last = cells[0].line, cells[-1].line
    above = lines[first - 2].strip() if first > 1 and "  " not in lines[first - 2].strip() else ""
    if "|" in above:  # a table with rules names its first column in its header
        header = lines[first - 3] if first > 2 and not above.strip("|:-+= ") else above
        above = header.strip(" |").partition("|")[0].strip()
    series = re.match(r"(?:Freq: \w+, )?Name: ([^,]*)", "".join(lines[last : last + 1]))
    is_whole = not any(line.lstrip().startswith("..") for line in lines[first - 1 : last])
    dimensions: dict[int, Dimension] = defaultdict(lambda: Dimension(above))
    across = Dimension("")
    columns: dict[object, Column] = {}
    places: Counter[int] = Counter()
    for cell in cells:
        parts = cell.row_parts
        is_numbered = len(parts) > 1 and parts[0].isdecimal() and int(parts[0][:5]) < 1800
        keys = tuple(
            dimensions[len(parts) - at].label(part) for at, part in enumerate(parts) if at or not is_numbered
        )
        if cell.column and PERIOD.fullmatch(cell.column.lower()):
            keys += (across.label(cell.column),)
        name = cell.column or (series[1] if series else "")
        new = Column(name, words_of(name or cell.caption), is_whole=is_whole)
        column = columns.setdefault(cell.column or places[cell.line], new)
        places[cell.line] += 1
        own = known.get(cell)
        yield _value(
            cell, column, keys + (filters.keys(own.derivation, parts) if own and not keys else ()), own
        )


def _of_lines(
    cells: list[Cell], lines: Sequence[str], known: dict[Cell, _Known], filters: _Filters
) -> Iterator[Value]:
    """Lines that repeat a form with another name in it are a table's rows. So are a dictionary's entries."""
    by_line: dict[int, list[Cell]] = defaultdict(list)
    for cell in cells:
        by_line[cell.line].append(cell)
    forms: dict[object, list[tuple[str, list[Cell]]]] = defaultdict(list)
    for line, own in by_line.items():
        text = lines[line - 1]
        if len(by_line) == 1 and text.lstrip().startswith(("{", "[(", "[{")) and len(own) > 1:
            forms[line] += [(tidy(cell.column), [cell]) for cell in own]
            continue
        head = re.match(r"[^:|=]{1,40}(?=[:|] *\S)", text)
        own = [cell for cell in own if not head or cell.figure.start >= head.end()] or own
        # Numbers before the first that the code worked out are part of the row's name: "25 to <30".
        own = list(dropwhile(lambda cell: cell not in known and not cell.figure.is_year, own)) or own
        name = text[: own[0].figure.start]
        form = tuple(
            words_of(cell.column) - words_of(name) - {w for w in words_of(cell.column) if w.isdecimal()}
            for cell in own[1:]
        )
        forms[form].append((name, own))
    listed: set[Cell] = set()
    for rows in forms.values():
        if _is_a_table(rows, known):
            listed |= {cell for _, own in rows for cell in own}
            yield from _of_rows(rows, known)
    for cell in (cell for cell in cells if cell not in listed):
        facts = known.get(cell)
        keys = filters.keys(facts.derivation if facts else None)
        yield _value(
            cell,
            filters.column(
                cell.column or cell.row or cell.caption, facts.derivation if facts else None, keys
            ),
            keys,
            facts,
        )


def _is_a_table(rows: Sequence[tuple[str, list[Cell]]], known: dict[Cell, _Known]) -> bool:
    if len(rows) < 2 or len({name for name, _ in rows}) < len(rows):
        return False
    measures = {
        each.derivation.measure if (each := known.get(cells[0])) and each.derivation else None
        for _, cells in rows
    }
    if len(rows[0][1]) > 2 or (len(measures) == 1 and None not in measures):
        return True
    names = [frozenset(token.word for token in tokens_in(name)) for name, _ in rows]
    shared = frozenset.intersection(*names)
    own = [words - shared for words in names]
    parts = [words for words in own if words.isdisjoint(WHOLE_WORDS)]
    is_named_alike = all(
        0 < len(words) <= 3 and words.isdisjoint(AGGREGATE_WORDS | LOOSE_WORDS) for words in parts
    )
    return is_named_alike and len(parts) > 1 and len(measures - {None}) < 2


def _of_rows(rows: Sequence[tuple[str, list[Cell]]], known: dict[Cell, _Known]) -> Iterator[Value]:
    shared = frozenset.intersection(*(words_of(name) for name, _ in rows))
    first = known.get(rows[0][1][0])
    recorded = (
        first.derivation.keys[-1].column if first and first.derivation and first.derivation.keys else ""
    )
    dimension = Dimension(recorded, is_sure=bool(first) or len(rows[0][1]) > 2)
    has_heads = len({name.partition(":")[0] for name, _ in rows}) == len(rows)
    years = Dimension("year")
    columns: dict[int, Column] = {}
    for name, cells in rows:
        head, _, rest = name.partition(":")
        row = dimension.label(tidy(head if has_heads and rest.strip(" $€£") else name))
        year = None
        for at, cell in enumerate(cells):
            if cell.figure.is_year and cell not in known and at + 1 < len(cells):
                year = years.label(f"{cell.figure.value:.0f}")
                yield _value(replace(cell, in_label=True), Column("", frozenset()), (), None)
                continue
            title = " ".join(
                word
                for word in re.findall(r"[^\W\d]+", cell.column or cell.row)
                if words_of(word) - (row.identity - shared)
            )
            new = Column(
                title, words_of(title) | (words_of(cell.caption) if len(cells) == 1 else frozenset())
            )
            yield _value(cell, columns.setdefault(at, new), (row, year) if year else (row,), known.get(cell))
            year = None
