"""How a model is led through one run. A capable model is told the rules; a small one is led by the hand."""

import dataclasses
import re
from collections.abc import Sequence

from workings.agent import prompts
from workings.agent.outcome import Outcome, cut
from workings.grading.audit import Claim
from workings.models import Request
from workings.sandbox.profile import FileProfile

_NAMES_LISTED = 30
_PROFILE_CHARACTERS = 8000


def as_data(tag: str, text: str) -> str:
    """Wraps untrusted text so that it cannot end its own wrapper."""
    inside = re.sub(rf"<(?=\s*/\s*{tag})", "&lt;", text, flags=re.IGNORECASE)
    return f"<{tag}>\n{inside}\n</{tag}>"


class Guide:
    reply_tokens = 2048
    """Room in the context that is kept free for the reply."""

    def system(self, how_to_act: str, workdir: str) -> str:
        return prompts.SYSTEM.format(how_to_act=how_to_act, workdir=workdir)

    def briefing(self, profiles: Sequence[FileProfile], others: str, tables: Sequence[str]) -> str:
        """What the model is told about new files. `tables` are all those of the conversation."""
        described = [cut(profile.describe(), _PROFILE_CHARACTERS) for profile in profiles]
        text = "\n\n".join(filter(None, (*described, others)))
        return text and prompts.FILES.format(profiles=as_data("files", text))

    def preamble(self, tables: Sequence[str], loaded: set[str]) -> str:
        """Code to run for the model before its next step, given the tables that it has already loaded."""
        return ""

    def opening(self, briefing: str, question: str) -> str:
        return "\n\n".join(filter(None, (briefing, question)))

    def shape(self, request: Request) -> Request:
        return request

    def report(self, outcome: Outcome) -> str:
        """What the model is told about a step."""
        parts = [cut(part.strip("\n"), 8000) for part in (outcome.printed, outcome.value)]
        parts += [cut(part.strip("\n"), 3000) for part in (outcome.warnings, outcome.error)]
        if made := [item.name for item in outcome.artifacts if not item.saved_as]:
            more = ", ..." if len(made) > _NAMES_LISTED else ""
            parts.append(prompts.FILES_MADE.format(names=", ".join(made[:_NAMES_LISTED]) + more))
        text = as_data("output", "\n".join(filter(None, parts))) if any(parts) else prompts.NO_OUTPUT
        return text if outcome.state_kept else f"{text}\n{prompts.VARIABLES_LOST}"

    def unbacked(self, claims: Sequence[Claim]) -> str:
        listed = (f"- {claim.text} ({claim.status}). {claim.reason}" for claim in claims[:_NAMES_LISTED])
        return prompts.UNBACKED.format(claims="\n".join(listed))


_SMALL_BRIEFING_CHARACTERS = 2500
_TABLES_PRELOADED = 5
_IMPORTS = "import pandas as pd, numpy as np, matplotlib.pyplot as plt"
_CODE = r'"```python\n" [^`]+ "```"'
_QUESTION = r'"```ask_user\n" [^`\n]+ "\n```"'
_PROSE = "[^`]+"
_WANTS_CHART = re.compile(r"\b(plot|chart|graph|histogram|heatmap|visuali[sz]e)\b", re.IGNORECASE)
_WANTS_FIGURE = re.compile(
    r"\?|\b(what|which|who|how|when|tell|compute|calculate|count|find)\b", re.IGNORECASE
)


def _variables(tables: Sequence[str]) -> dict[str, str]:
    return {name: f"df{n}" if n > 1 else "df" for n, name in enumerate(tables[:_TABLES_PRELOADED], 1)}


class SmallGuide(Guide):
    """Decides for the model whether code or the answer comes next, and holds it to that with a grammar."""

    reply_tokens = 400

    def __init__(self, question: str, has_files: bool) -> None:
        self._question = question
        self._next = _CODE if has_files else f"{_CODE} | {_PROSE}"
        self._owes_chart = bool(_WANTS_CHART.search(question))
        self._owes_output = not self._owes_chart or bool(_WANTS_FIGURE.search(question))
        self._setbacks = 0

    def system(self, how_to_act: str, workdir: str) -> str:
        return prompts.SMALL_SYSTEM

    def briefing(self, profiles: Sequence[FileProfile], others: str, tables: Sequence[str]) -> str:
        variables, lines = _variables(tables), []
        for profile in profiles:
            text = profile.describe(brief=True)
            if len(tables) == len(profile.tables) == 1 and profile.name in variables:
                # Told the file's name, it reads the file again by itself, and loses the cleaning.
                text = "\n".join(profile.tables[0].brief_lines())
            if profile.name in variables:
                text = prompts.SMALL_TABLE.format(variable=variables[profile.name], description=text)
            lines.append(text)
        return cut("\n".join(filter(None, (*lines, others))), _SMALL_BRIEFING_CHARACTERS)

    def preamble(self, tables: Sequence[str], loaded: set[str]) -> str:
        waiting = {name: variable for name, variable in _variables(tables).items() if name not in loaded}
        lines = [f"{variable} = load_table({name!r})" for name, variable in waiting.items()]
        return "\n".join([_IMPORTS, *lines]) if lines else ""

    def opening(self, briefing: str, question: str) -> str:
        return "\n".join(filter(None, (briefing, prompts.SMALL_QUESTION.format(question=question))))

    def shape(self, request: Request) -> Request:
        # Its likeliest code has already failed, and at temperature 0 it tends to write the same again.
        varied = self._setbacks > 1 and self._next != _PROSE
        return dataclasses.replace(
            request,
            grammar=f"root ::= {self._next}",
            max_tokens=self.reply_tokens,
            temperature=0.7 if varied else 0.0,
            seed=self._setbacks,
        )

    def report(self, outcome: Outcome) -> str:
        if not outcome.ok:
            return self._report_failure(outcome)
        drew = any(item.media_type.startswith("image/") for item in outcome.artifacts)
        # After a plot, the last value is only the name of a matplotlib object.
        value = "" if drew and re.match(r"[<(\[]|Text\(", outcome.value) else outcome.value
        output = cut(f"{outcome.printed.strip()}\n{value}".strip(), 900)
        self._owes_output &= not output
        self._owes_chart &= not drew
        if made := [item.name for item in outcome.artifacts if item.kind == "file"][:3]:
            self._owes_output = False
            output = f"{output}\n{prompts.FILES_MADE.format(names=', '.join(made))}".strip()
        shown = prompts.SMALL_OUTPUT.format(output=output or ("The chart is made." if drew else ""))
        # Each reminder is given once, since the words that call for it can mislead ("per plot of land").
        self._next = _CODE
        if self._owes_output:
            self._owes_output = False
            return prompts.SMALL_PRINT.format(question=self._question)
        if self._owes_chart:
            self._owes_chart = False
            return f"{shown}\n{prompts.SMALL_CHART}"
        self._next = _PROSE
        return f"{shown}\n{prompts.SMALL_ANSWER.format(question=self._question)}"

    def unbacked(self, claims: Sequence[Claim]) -> str:
        self._next = _CODE
        self._setbacks += 1
        listed = ", ".join(claim.text for claim in claims[:5])
        return prompts.SMALL_UNBACKED.format(claims=listed, question=self._question)

    def _report_failure(self, outcome: Outcome) -> str:
        self._setbacks += 1
        may_ask = self._setbacks > 1 and "KeyError" in outcome.error
        self._next = f"{_CODE} | {_QUESTION}" if may_ask else _CODE
        return prompts.SMALL_FIX.format(error=cut(outcome.error, 500)) + (
            prompts.SMALL_MAY_ASK if may_ask else ""
        )
