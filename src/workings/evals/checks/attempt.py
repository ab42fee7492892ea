"""What a check looks at."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from workings.records import Artifact, InputFile, RecordedRun, Step
from workings.replay.player import Playback
from workings.replay.script import Script, script_of

_LOOKUPS = ("search_tools", "describe_tools")


@dataclass(frozen=True, kw_only=True)
class Attempt(RecordedRun):
    """A run as a grader gets it, with what it left behind. Its processes have ended, and its files are copies.

    Its status is `answered` or `needs_input`. A run that ended otherwise has failed, and is not checked.
    """

    status: str = "answered"
    files: Mapping[str, Artifact] = field(default_factory=dict)
    """The files that it made or changed, by name. Each has `.read()`."""
    on_fresh_data: Playback | None = field(default=None, repr=False)
    """Set if this is the agent's code run on other files: `answer` is then all that it printed."""

    @property
    def given(self) -> dict[str, InputFile]:
        return {file.name: file for file in self.inputs}

    @property
    def shown(self) -> list[Artifact]:
        """The figures, images and tables that steps which succeeded displayed."""
        made = [file for step in self.steps if step.ok is not False for file in step.artifacts or ()]
        return [
            file for file in (self.on_fresh_data.made if self.on_fresh_data else made) if file.kind != "file"
        ]

    @property
    def script(self) -> Script:
        """Its steps, on the inputs that it has now."""
        return (*self.inputs, *(item for item in script_of(self) if not isinstance(item, InputFile)))

    @property
    def called_tools(self) -> bool:
        """Then its steps cannot be run again, since a check never calls a tool."""
        return any(
            step.language in ("tool", "sql") and step.tool not in _LOOKUPS for step in self.of_type(Step)
        )


class CheckBroke(Exception):
    """The check itself could not be made. The trial is then an error, and neither passes nor fails."""
