"""What a sandbox tells of the calls that a program made."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

CallStatus = Literal["finished", "failed", "denied", "waiting", "unknown"]


@dataclass(frozen=True, kw_only=True)
class ToolCall:
    id: str
    """Its key in `decisions`."""
    tool: str
    arguments: Mapping[str, Any]
    """As the program gave them. Secrets and binary data are handles."""
    status: CallStatus
    """`waiting`: for approval, and not made. `unknown`: a write that was sent and never answered."""
    read_only: bool
    replayed: bool = False
    """It was not made again: its result came from the journal."""

    @property
    def needs_decision(self) -> bool:
        return self.status in ("waiting", "unknown")


class Refused(Exception):
    """Ends a call with an error that the program can catch. `kind` is the error's attribute there."""

    def __init__(self, kind: Literal["missing", "invalid", "denied", "failed"], message: str) -> None:
        super().__init__(message)
        self.kind = kind
