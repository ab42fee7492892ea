"""Opens what an agent made, for the checks of an evaluation. A `problem` is one line of text, or None.

tables, cells   compare a table by its content
documents       opens a file as its ending says
images          compares pixels
drawing, charts describe each figure that Matplotlib saves or shows
verifying       runs a task's own tests
"""

import sys


def import_nothing_from_here() -> None:
    """A `csv.py` or a `pytest.py` among the agent's files must not take the place of the real one."""
    sys.path[:] = [path for path in sys.path if path not in ("", ".")]
