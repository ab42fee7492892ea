"""An answer that must be a JSON object."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic_core import from_json

from workings.agent import prompts
from workings.agent.json_grammar import grammar_for
from workings.text import well_formed

_FENCED = re.compile(r"```(?:json|text)?(.*)```", re.DOTALL | re.IGNORECASE)
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')


@dataclass(frozen=True)
class AnswerFormat:
    schema: Mapping[str, Any] | None = None
    """None allows any object."""
    description: str = ""
    find_faults: Callable[[str], Awaitable[list[str]]] | None = None
    """Where some JSON breaks the schema."""

    @cached_property
    def instruction(self) -> str:
        schema = prompts.JSON_SCHEMA.format(schema=json.dumps(self.schema, ensure_ascii=False))
        return "\n".join(filter(None, (prompts.AS_JSON, self.description, schema if self.schema else "")))

    @cached_property
    def grammar(self) -> str:
        return grammar_for(self.schema or {})

    async def read(self, reply: str) -> tuple[str, str | None]:
        """The JSON in a reply, and what to tell the model if that will not do."""
        text = well_formed(reply).strip()
        text = fenced[1].strip() if (fenced := _FENCED.fullmatch(text)) else text
        try:
            value = from_json(text, allow_inf_nan=False)
        except ValueError as error:
            return text, prompts.BAD_JSON.format(faults=f"It is not JSON: {error}.")
        if not isinstance(value, dict):
            return text, prompts.BAD_JSON.format(faults="It is not a JSON object.")
        # Letters in place of their escapes, for the audit and for links. Numbers keep the digits that they have.
        text = _STRING.sub(lambda string: json.dumps(json.loads(string[0]), ensure_ascii=False), text)
        faults = await self.find_faults(text) if self.find_faults else []
        return text, prompts.BAD_JSON.format(faults="\n".join(faults)) if faults else None
