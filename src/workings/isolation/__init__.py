"""Starts a guest in a jail and enforces its limits."""
