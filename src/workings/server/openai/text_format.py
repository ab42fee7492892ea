"""`text.format`: from what a request asks for to what the agent's answer is held to."""

import asyncio
import functools
import json
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from workings.agent.answer_format import AnswerFormat
from workings.errors import LimitError
from workings.server.failures import Failure
from workings.server.openai.bodies import NewResponse, SchemaFormat

log = logging.getLogger(__name__)

_SCHEMA_CHARACTERS = 100_000
_CPU_SECONDS, _WALL_SECONDS = 2.0, 60
_PROGRAM = str(Path(__file__).with_name("schema_check.py"))
_TOO_HARD = "It could not be checked. Simplify its patterns and references."
# Threads of their own, so that slow schemas keep only other schemas waiting.
_checkers = ThreadPoolExecutor(4, thread_name_prefix="workings-schemas")


async def answer_format_for(body: NewResponse) -> AnswerFormat | None:
    wanted, loop = body.text.format, asyncio.get_running_loop()
    if not isinstance(wanted, SchemaFormat):
        return AnswerFormat() if wanted and wanted.type == "json_object" else None
    try:
        written = json.dumps(wanted.json_schema, allow_nan=False, ensure_ascii=False)
    except ValueError:
        raise _refusal("It has a number that JSON does not.") from None
    if len(written) > _SCHEMA_CHARACTERS:
        raise _refusal(f"It may have {_SCHEMA_CHARACTERS:,} characters, not {len(written):,}.")
    await loop.run_in_executor(_checkers, _check_schema, written)

    async def find_faults(answer: str) -> list[str]:
        given = {"schema": wanted.json_schema, "answer": answer}
        if (faults := await loop.run_in_executor(_checkers, _faults, given)) is None:
            raise LimitError("The answer could not be checked against text.format.schema. Simplify that.")
        return faults

    return AnswerFormat(wanted.json_schema, wanted.description or "", find_faults)


@functools.lru_cache(maxsize=64)
def _check_schema(written: str) -> None:
    """A client sends the same one with each request. Only those that pass are remembered."""
    faults = _faults({"schema": json.loads(written)})
    if faults is None or faults:
        raise _refusal(faults[0] if faults else _TOO_HARD)


def _faults(given: dict[str, Any]) -> list[str] | None:
    """None if the check ran out of time or memory, or broke."""
    command = [sys.executable, "-P", _PROGRAM, str(_CPU_SECONDS)]
    try:
        done = subprocess.run(
            command, input=json.dumps(given).encode(), capture_output=True, timeout=_WALL_SECONDS
        )
    except subprocess.TimeoutExpired:
        return None
    if done.returncode > 0:  # only the error's name, since its message may quote the answer
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        log.warning("A JSON Schema could not be checked (%.80s).", last_line.partition(":")[0])
    return None if done.returncode else list(json.loads(done.stdout))


def _refusal(why: str) -> Failure:
    message = f"text.format.schema cannot be used. {why}"
    return Failure(400, message, param="text.format.schema", code="invalid_json_schema")
