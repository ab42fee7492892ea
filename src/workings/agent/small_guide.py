"""Leads a small model by the hand. Each measure here answers a fault that SmolLM2-1.7B showed."""

import dataclasses
import re
from collections.abc import Sequence

from workings.agent import prompts
from workings.agent.feedback import error_text, made
from workings.agent.guide import Guide, with_mends
from workings.models import Message, Request
from workings.records import Claim
from workings.records.derivation import Caution
from workings.sandbox import AsyncSandbox, Cell
from workings.sandbox.profile import FileProfile
from workings.text import cut

_BRIEFING_CHARACTERS = 2500
_TABLES_PRELOADED = 5
_JSON_TOKENS = 1000
_IMPORTS = "import datetime, pandas as pd, numpy as np, matplotlib.pyplot as plt"
_FAILED = prompts.SMALL_FIX.partition("{")[0]
_WANTS_CHART = re.compile(r"\b(plot|chart|graph|histogram|heatmap|visuali[sz]e)\b", re.IGNORECASE)
_WANTS_CODE = re.compile(r"\d|\b(how m|calculat|comput|count|number|file|csv|excel|code|python|run)", re.I)
_WANTS_FIGURE = re.compile(r"\?|\b(what|which|who|how|when|tell|compute|calculate|find)\b", re.IGNORECASE)

# Left free, it sometimes types in a table of its own. So code about a table starts from `df`, and no line
# assigns to `df`. It also recites known functions and lists of numbers that do not fit the question, so its
# first try at other code may have neither.
_GRAMMAR = r"""
prose ::= [^`]+
sentence ::= [^`\n]+
question ::= "```ask_user\n" [^`\n.?]{1,160} ". Which column should I use instead?\n```"
any-code ::= "```python\n" [^`]+ "```"
plain-code ::= "```python\n" (([^d`\n] | "d" [^e`\n] | "de" [^f`\n]) no-list* "\n" | "\n")+ "```"
no-list ::= [^`\n\[] | "[" ([^0-9`] | [0-9]+ [^0-9,`])
table-code ::= "```python\n" setup* first line* "```"
setup ::= ("import " | "from " | "# " | "plt." | "sns." | "fig" | "print(") rest | "\n"
first ::= (name " = ")? ([a-z.]* "(")? "df" [^ =`\n] rest | ("print(" | "plt." | "sns.") rest
name ::= ([a-ce-z] | "d" [a-eg-z] | "df_") [a-zA-Z0-9_]*
line ::= ([^d`\n] | "d" [^f`\n] | "df" [^ =`\n]) rest | "\n"
rest ::= [^`\n]* "\n"
"""


def _variables(tables: Sequence[str]) -> dict[str, str]:
    return {name: f"df{n}" if n > 1 else "df" for n, name in enumerate(tables[:_TABLES_PRELOADED], 1)}


class SmallGuide(Guide):
    """Decides for the model whether code or the answer comes next, and holds it to that with a grammar."""

    reply_tokens = 400

    def __init__(self, question: str, has_files: bool) -> None:
        self._question = question
        # Given the choice, it always writes code. Prose with a figure in it is sent back by the audit.
        self._next = (
            "code" if has_files or _WANTS_CHART.search(question) or _WANTS_CODE.search(question) else "prose"
        )
        self._about_tables = False
        self._owes_chart = bool(_WANTS_CHART.search(question))
        self._owes_output = not self._owes_chart or bool(_WANTS_FIGURE.search(question))
        self._printed = self._was_cautioned = False
        self._errors: list[str] = []
        """Those since the last step that succeeded."""

    @property
    def about_answer(self) -> str:
        """It is told only when the answer is due, so that its code is written as in the examples."""
        return ""

    def offer_tools(self, signatures: str) -> None:
        self.about_tools, self._next = signatures, "code"

    def system(self, how_to_act: str, box: AsyncSandbox) -> str:
        return prompts.SMALL_SYSTEM

    def briefing(self, profiles: Sequence[FileProfile], others: str, tables: Sequence[str]) -> str:
        variables, lines = _variables(tables), []
        self._about_tables = bool(tables) and all(
            len(each.tables) == 1 and not each.is_large for each in profiles
        )
        for profile in profiles:
            text = profile.describe(brief=True)
            if len(tables) == len(profile.tables) == 1 and profile.name in variables:
                # Told the file's name, it reads the file again by itself, and loses the cleaning.
                text = "\n".join(profile.tables[0].brief_lines())
            if profile.name in variables:
                text = prompts.SMALL_TABLE.format(variable=variables[profile.name], description=text)
            lines.append(text)
        return cut("\n".join(filter(None, (*lines, others, self.about_tools))), _BRIEFING_CHARACTERS)

    def preamble(self, tables: Sequence[str], loaded: set[str]) -> str:
        waiting = {name: variable for name, variable in _variables(tables).items() if name not in loaded}
        lines = [f"{variable} = load_table({name!r})" for name, variable in waiting.items()]
        return "\n".join([_IMPORTS, *lines]) if lines else ""

    def opening(self, briefing: str, question: str) -> str:
        return "\n".join(filter(None, (briefing, prompts.SMALL_QUESTION.format(question=question))))

    def shape(self, request: Request) -> Request:
        # It copies what it sees. So a failed try is shown to it once, to mend; after that it starts afresh,
        # with some chance, and it never sees one when it writes the answer.
        afresh = len(self._errors) > 1 and self._next != "question"
        messages: list[Message] = []
        for message in request.messages:
            mending = message is request.messages[-1] and not afresh
            if message.role == "user" and message.text.startswith(_FAILED) and not mending:
                messages.pop()
            else:
                messages.append(message)
        brings_numbers = len(re.findall(r"\d+", self._question)) > 2
        free = self._errors or self._was_cautioned or brings_numbers or "function" in self._question
        code = "any-code" if free else "plain-code"
        code = "table-code" if self._about_tables and not (self.about_tools or self._was_cautioned) else code
        shaped = dataclasses.replace(
            request,
            messages=messages,
            stop=(*request.stop, "\nQuestion:", "\nTable"),  # it can run on into an example of its own
            grammar=f"root ::= {self._next}\ncode ::= {code}\n{_GRAMMAR}",
            max_tokens=self.reply_tokens,
            temperature=0.8 if afresh else 0.0,
            seed=len(self._errors),
        )
        if not (self.answer_format and self._next in ("prose", "sentence")):
            return shaped
        last = dataclasses.replace(
            messages[-1], text=f"{messages[-1].text}\n{self.answer_format.instruction}"
        )
        return dataclasses.replace(
            shaped,
            messages=[*messages[:-1], last],
            grammar=self.answer_format.grammar,
            max_tokens=_JSON_TOKENS,
        )

    def report(self, cell: Cell) -> str:
        if not cell.ok:
            return self._report_failure(error_text(cell))
        self._errors.clear()
        drew = any(item.media_type.startswith("image/") or item.kind == "chart" for item in made(cell))
        names = [item.name for item in made(cell) if item.kind == "file"][:3]
        output = cut(f"{cell.stdout.strip()}\n{cell.value or ''}".strip(), 900)
        has_result = not all(line.rstrip().endswith(":") for line in output.splitlines())  # more than labels
        self._printed |= has_result
        self._owes_output &= not has_result and (drew or not names)
        self._owes_chart &= not drew
        lines = [prompts.SMALL_OUTPUT.format(output=output)] if has_result else []
        lines += [prompts.FILES_MADE.format(names=", ".join(names))] if names else []
        return "\n".join([*lines, self._next_move()])

    def cautioned(self, report: str, cautions: Sequence[Caution]) -> str:
        """It cannot weigh them. So it tries once more where code can mend one, and does not see the doubted result."""
        mendable = [caution for caution in cautions if caution.kind not in ("unsettled_guess", "part_period")]
        if self._was_cautioned or not mendable:
            return report
        self._next, self._was_cautioned = "code", True
        return prompts.SMALL_CAUTIONS.format(cautions=with_mends(mendable[:1]), question=self._question)

    def undisclosed(self, cautions: Sequence[Caution]) -> str | None:
        return None

    def unusable(self, problem: str) -> str:
        self._errors += [problem] * 2  # there is nothing to mend, so go straight to a fresh start
        return prompts.SMALL_FIX.format(error=problem)

    def unbacked(self, claims: Sequence[Claim]) -> str:
        self._next = "code"
        listed = ", ".join(claim.text for claim in claims[:5])
        return prompts.SMALL_UNBACKED.format(claims=listed, question=self._question)

    def _next_move(self) -> str:
        """Each reminder is given once, since the words that call for it can mislead ("per plot of land")."""
        if self._owes_output:
            self._next, self._owes_output = "code", False
            return prompts.SMALL_PRINT.format(question=self._question)
        if self._owes_chart:
            self._next, self._owes_chart = "code", False
            return prompts.SMALL_CHART
        self._next = "sentence"
        # Asked for an answer when nothing was printed, it describes a chart that it has not seen.
        return prompts.SMALL_ANSWER.format(question=self._question) if self._printed else prompts.SMALL_DONE

    def _report_failure(self, error: str) -> str:
        self._errors.append(error)
        key = re.search(r"^KeyError: (.{1,80})", error, re.MULTILINE)
        if key and self._about_tables and sum(key[0] in earlier for earlier in self._errors) > 1:
            self._next = "question"
            return prompts.SMALL_ASK.format(key=re.sub("Column not found: | not in index", "", key[1]))
        self._next = "code"
        return prompts.SMALL_FIX.format(error=cut(error, 500))
