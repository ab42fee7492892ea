"""Finds tools by words."""

from collections.abc import Sequence

from workings.tools.tool import Tool


class Index:
    def __init__(self, tools: Sequence[Tool], *, embeddings: bool = False) -> None:
        self._tools = tools

    def search(self, queries: Sequence[str], limit: int) -> list[Tool]:
        """The best `limit` for each query, without repeats."""
        raise NotImplementedError
