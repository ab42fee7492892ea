"""Reads a suite from wherever a user keeps it. Start reading at `sources.py`."""

from workings.evals.loading.sources import load_suite

__all__ = ["load_suite"]
