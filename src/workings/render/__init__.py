"""Runs as documents: the notebook, and HTML for reports and pages alike."""
