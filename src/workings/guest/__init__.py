"""Runs inside the sandbox. Loaded by path, and needs only the standard library to start."""
