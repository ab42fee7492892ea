"""Reads a suite from wherever a user keeps it. Start reading at `sources.py`."""

import os
from collections.abc import Mapping

from workings.errors import InputError
from workings.evals.loading import sources
from workings.evals.suite import Suite

__all__ = ["load_suite"]


def load_suite(source: str | os.PathLike[str], columns: Mapping[str, str] | None = None) -> Suite:
    """A stored data set as `dataset:NAME`, or whatever `sources.load_suite` takes."""
    if not (isinstance(source, str) and source.startswith("dataset:")):
        return sources.load_suite(source, columns)
    if columns:
        raise InputError(f"Columns are named only for a data file, not for {source}.")
    from workings.evals.loading.stored_dataset import stored_suite
    from workings.store import open_store

    return stored_suite(open_store(), source.partition(":")[2])
