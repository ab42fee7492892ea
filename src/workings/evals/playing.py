"""Runs an agent's recorded steps again, unrecorded, on files of our choosing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from workings.grading.replay.script import Action
from workings.sandbox import Limits
from workings.trace.transcript import FileRecord

Script = Sequence[Action]


@dataclass(frozen=True, kw_only=True)
class Played:
    output: str
    """What the steps that succeeded printed."""
    errors: Sequence[str] = ()
    """Of the steps that had succeeded, and now fail."""
    files: Mapping[str, FileRecord] = field(default_factory=dict)
    """Made or changed."""
    shown: Sequence[FileRecord] = ()
    charts: Sequence[Mapping[str, Any]] = ()


async def play(script: Script, inputs: Mapping[str, FileRecord], limits: Limits, *, charts: bool) -> Played:
    raise NotImplementedError
