"""The flag --csv."""

import io
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer

from workings.cli.output import safe
from workings.errors import InputError
from workings.render.spreadsheet import UTF8_MARK, write_csv

CsvFlag = Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")]


def check_one_format(as_json: bool, as_csv: bool) -> None:
    if as_json and as_csv:
        raise InputError("Choose --json or --csv, not both.")


def print_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """In UTF-8 whatever the locale is."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    on_screen = sys.stdout.isatty()
    sys.stdout.write("" if on_screen else UTF8_MARK)
    write_csv(sys.stdout, columns, rows, safe if on_screen else str)
