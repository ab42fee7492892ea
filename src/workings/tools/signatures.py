"""A tool as a model reads it: a typed Python signature."""

from workings.tools.tool import Schema, Tool


def signature(tool: Tool, observed: Schema | None = None) -> str:
    """Short, for a list of results: `await tools.name(a: int, b: str = ...) -> T`, and a line of description."""
    raise NotImplementedError


def documentation(tool: Tool, observed: Schema | None = None) -> str:
    """All that is known of it, within a bound on length."""
    raise NotImplementedError


def shape_of(value: object) -> Schema:
    """A small schema of a result that was seen, with types and field names and none of its values."""
    raise NotImplementedError
