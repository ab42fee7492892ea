"""Tool calls from inside: the relay in the supervisor, `tools` for cells, and the command for shells."""
