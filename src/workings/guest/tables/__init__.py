"""Reads tables as people really save them, and reports each thing that it does to them.

formats   tells what a file is, and has a reader turn it into a Grid of text cells
          (delimited, workbooks, records)
cleaning  finds the header (header), drops rows that are no data (rows, totals),
          gives each column a type (columns, numbers, dates) and fills gaps on request (gaps)
sheets    picks the sheet that is meant
load      hands the result to code as a DataFrame; profiling and export use the same result
"""

from .export import export
from .load import load_table
from .options import set_defaults
from .profiling import profile
from .report import TableError

__all__ = ["TableError", "export", "load_table", "profile", "set_defaults"]
