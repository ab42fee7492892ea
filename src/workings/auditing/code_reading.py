"""Derivations for a step that no sandbox of ours recorded: read from its code, and tied to its output by text."""

import contextlib
from collections.abc import Sequence

from workings.auditing.outputs import Cell
from workings.derivations import rows
from workings.derivations.call import Call
from workings.derivations.code import Printed, Reader
from workings.derivations.operations import apply
from workings.derivations.way import TooMuchWork, allowance
from workings.records import Step
from workings.records.derivation import Derivation

_NOT_FOLLOWED = (AttributeError, LookupError, TypeError, ValueError, RecursionError, TooMuchWork)


class CodeReading:
    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps, self._reader = steps, Reader(apply)
        self._printed: list[list[Printed]] = []

    def derivations(self, index: int, cells: list[Cell]) -> dict[Cell, Derivation]:
        step, found = self._steps[index], {}
        if step.ran_here or step.shown or not cells:
            return {}
        lines = (step.output or "").split("\n")
        with contextlib.suppress(*_NOT_FOLLOWED), allowance():
            if step.language == "sql":
                return _of_a_query(step.code, cells)
            printed = self._printed_by(index)
            for each in printed:
                for cell in _cells_of(
                    each, [cell for cell in cells if not cell.in_label], lines, step, len(printed)
                ):
                    way = rows.select(each.way, cell.column) if each.way.pick and cell.in_grid else each.way
                    if way.stages and not (way.pick or way.is_spread) and (cell.column or not each.way.pick):
                        found[cell] = way.derivation()
        return found

    def _printed_by(self, index: int) -> list[Printed]:
        for step in self._steps[len(self._printed) : index + 1]:
            self._printed.append([])
            try:
                self._printed[-1] = self._reader.step(step.code) if step.language == "python" else []
            except _NOT_FOLLOWED:
                self._reader.variables.clear()
        return self._printed[index]


def _of_a_query(query: str, cells: list[Cell]) -> dict[Cell, Derivation]:
    from workings.derivations.sql import follow  # its parser is slow to import

    table = follow(Call("sql", [query], facts={"database": "the database", "rows": len(cells)}))
    named = (
        cell for cell in cells if cell.in_grid and not cell.in_label and cell.column in (table.known or ())
    )
    ways = ((cell, rows.select(table, cell.column)) for cell in named)
    return {cell: way.derivation() for cell, way in ways if way.stages}


def _cells_of(printed: Printed, cells: list[Cell], lines: list[str], step: Step, others: int) -> list[Cell]:
    """The figure right after the text that the code prints before it, or all where it prints nothing else."""
    if len(printed.before) > 2 and not printed.way.is_vector:
        places = [
            (at, line.find(printed.before)) for at, line in enumerate(lines, 1) if printed.before in line
        ]
        if len(places) == 1:
            ((line, start),) = places
            end = start + len(printed.before.rstrip("$€£"))
            return [c for c in cells if c.line == line and not c.in_grid and 0 <= c.figure.start - end <= 2][
                :1
            ]
    is_alone = others == 1 and step.code.count("print(") <= 1
    is_one_table = len({cell.table for cell in cells}) == 1 and all(cell.in_grid for cell in cells)
    return cells if is_alone and (is_one_table if printed.way.is_vector else len(cells) == 1) else []
