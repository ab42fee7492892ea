"""What several kinds of request have in common."""

from typing import Annotated

from pydantic import AfterValidator, Field

from workings.server.failures import Failure

_MAX_BYTES = 120 * 1024


def _passable(text: str) -> str:
    if "\0" in text or len(text.encode()) > _MAX_BYTES:
        raise ValueError(f"it has a NUL character, or more than {_MAX_BYTES:,} bytes")
    return text


def _environment(variables: dict[str, str]) -> dict[str, str]:
    if any(not name or "=" in name for name in variables):
        raise ValueError("a variable's name cannot be empty or contain '='")
    _passable("".join(name + value for name, value in variables.items()))
    return variables


Word = Annotated[str, AfterValidator(_passable)]
Words = Annotated[list[Word], Field(max_length=1000)]
Environment = Annotated[dict[str, str], AfterValidator(_environment)]


def not_supported(what: str, instead: str = "") -> Failure:
    return Failure(501, f"This server does not support {what}. {instead}".strip())
