"""Changes a data file's content and keeps its format and layout, so that the same code still reads it.

files   takes each format apart into rows, and puts it together again
table   what each round does to the rows
values  changes one number or date, and keeps the way it is written
"""

from .files import perturb

__all__ = ["perturb"]
