"""How a model is led through one run. A capable one is told the rules; for others see `small_guide`."""

import re
from collections.abc import Sequence

from workings.agent import prompts
from workings.agent.answer_format import AnswerFormat
from workings.agent.feedback import error_text, made
from workings.models import Request
from workings.records import Claim
from workings.records.derivation import Caution
from workings.sandbox import AsyncSandbox, Cell
from workings.sandbox.profile import FileProfile
from workings.text import cut

_NAMES_LISTED = 30
_CAUTIONS_LISTED = 5
_PROFILE_CHARACTERS = 8000


def as_data(tag: str, text: str) -> str:
    """Wraps untrusted text so that it cannot end its own wrapper."""
    inside = re.sub(rf"<(?=\s*/\s*{tag})", "&lt;", text, flags=re.IGNORECASE)
    return f"<{tag}>\n{inside}\n</{tag}>"


def with_mends(cautions: Sequence[Caution]) -> str:
    return "\n".join(
        f"{caution.message} {prompts.MENDS[caution.kind]}" for caution in cautions[:_CAUTIONS_LISTED]
    )


class Guide:
    reply_tokens = 2048
    """Room in the context that is kept free for the reply."""
    about_tools = ""
    """What the model is told of code mode."""
    answer_format: AnswerFormat | None = None

    @property
    def about_answer(self) -> str:
        """The end of the system prompt."""
        return f"\n\n{self.answer_format.instruction}" if self.answer_format else ""

    def system(self, how_to_act: str, box: AsyncSandbox) -> str:
        names = ", ".join(box.info.notable_libraries) or "only Python's standard library"
        network = prompts.NETWORK.format(hosts=", ".join(box.network)) if box.network else prompts.NO_NETWORK
        allowed = ", ".join(box.engine.settings.allowed_packages)
        installs = prompts.INSTALLS.format(patterns=allowed) if allowed else prompts.NO_INSTALLS
        sandbox = f"{prompts.LIBRARIES.format(names=names, installs=installs)} {network}"
        return (
            prompts.SYSTEM.format(how_to_act=how_to_act, sandbox=sandbox, workdir=box.workdir)
            + self.about_tools
        )

    def briefing(self, profiles: Sequence[FileProfile], others: str, tables: Sequence[str]) -> str:
        """What the model is told about new files. `tables` are all those of the conversation."""
        described = [
            cut(profile.describe(), _PROFILE_CHARACTERS * (3 if len(profile.tables) > 5 else 1))
            for profile in profiles
        ]
        text = "\n\n".join(filter(None, (*described, others)))
        return text and prompts.FILES.format(profiles=as_data("files", text))

    def preamble(self, tables: Sequence[str], loaded: set[str]) -> str:
        """Code to run for the model before its next step, given the tables that it has already loaded."""
        return ""

    def opening(self, briefing: str, question: str) -> str:
        return "\n\n".join(filter(None, (briefing, question)))

    def shape(self, request: Request) -> Request:
        return request

    def report(self, cell: Cell) -> str:
        """What the model is told about a step."""
        parts = [cut(part.strip("\n"), 8000) for part in (cell.stdout, (cell.value or ""))]
        parts += [cut(part.strip("\n"), 3000) for part in (cell.stderr, error_text(cell))]
        if names := [item.name for item in made(cell) if not item.saved_as]:
            more = ", ..." if len(names) > _NAMES_LISTED else ""
            parts.append(prompts.FILES_MADE.format(names=", ".join(names[:_NAMES_LISTED]) + more))
        text = as_data("output", "\n".join(filter(None, parts))) if any(parts) else prompts.NO_OUTPUT
        return text if cell.state_kept else f"{text}\n{prompts.VARIABLES_LOST}"

    def cautioned(self, report: str, cautions: Sequence[Caution]) -> str:
        """The report of a step, where something happened to its data. The messages quote that data."""
        return f"{report}\n{prompts.CAUTIONS.format(cautions=as_data('cautions', with_mends(cautions)))}"

    def undisclosed(self, cautions: Sequence[Caution]) -> str | None:
        """What the model is told of an answer that leaves these out. None if it is not to be sent back."""
        return prompts.CAUTIONS_LEFT.format(cautions=as_data("cautions", with_mends(cautions)))

    def unusable(self, problem: str) -> str:
        """What the model is told about a reply that was empty or cut off."""
        return problem

    def unbacked(self, claims: Sequence[Claim]) -> str:
        listed = (f"- {claim.text} ({claim.status}). {claim.reason}" for claim in claims[:_NAMES_LISTED])
        return prompts.UNBACKED.format(claims="\n".join(listed))
