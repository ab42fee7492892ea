"""Tells a call that runs code, edits a file or hands in the answer from any other, and reads its result."""

import builtins
import re
from typing import Any

from workings.trace import keys
from workings.trace.formats.builder import Builder, Draft
from workings.trace.formats.fields import Data, bounded, get, parsed, text_of, without_colours
from workings.trace.formats.queries import as_table, query_in

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PYTHON = {"python", "ipython", "py", "jupyter", "repl", "interpreter", "notebook"}
_SHELL = {"bash", "shell", "sh", "zsh", "terminal", "cmd", "console"}
_RUNS = {"run", "exec", "execute", "execution", "executor", "runner", "eval", "sandbox", "tool"}
_RUNNABLE = {"code", "cell", "script", "command", "commands", "program"}
_NAMES_A_RUNNER = _PYTHON | _SHELL | _RUNS | _RUNNABLE
_ANSWERING = ("finish", "final_answer", "submit_answer", "attempt_completion", "final_result")

_EXCEPTIONS = "|".join(name for name in dir(builtins) if name.endswith(("Error", "Exception", "Interrupt")))
_RAISED = re.compile(rf"(?:{_EXCEPTIONS})(?:$|[:(])")
_REFUSED = re.compile(r"\s*(?:error|exception|execution (?:failed|error))\b[:!]? *(?![-+.\d=])[^\W\d]", re.I)
_EXIT_CODE = re.compile(
    r"^\[?(?:(?:the )?(?:command|process) \w+ with )?exit[ _]?code:? (-?\d{1,3})\b", re.I | re.MULTILINE
)
_DATABASE_ERROR = re.compile(
    r"\s*(?:\(?[\w. ]{0,40}(?:error|exception)\)?[:( ]|no such (?:table|column))", re.I
)
_ERROR_NAME = re.compile(
    r"^(?:Error: \(?)?(?:\w+\.)*(\w*(?:Error|Exception|Interrupt))(?<!^Error)(?:[:()]|$)", re.MULTILINE
)
_TEXT_FIELDS = ("stdout", "stderr", "logs", "output", "result", "results", "text", "content", "traceback")
_EXIT_FIELDS = ("exit_code", "return_code", "returncode")


def start_call(run: Builder, name: Any, arguments: Any, call_id: Any = None) -> Draft:
    name, arguments = text_of(name) or "tool", bounded(parsed(arguments))
    named = {keys.TOOL_NAME: name}
    if edit := _edit(name, arguments):
        return run.call(name, "edit", named | edit, call_id)
    if runnable := _code(name, arguments):
        draft = run.code(*runnable, call_id)
        draft.set(named)
        return draft
    said = "\n\n".join(run.said)
    draft = run.call(name, "tool", named | {keys.TOOL_ARGUMENTS: arguments}, call_id)
    if name in _ANSWERING:
        draft.ok = draft.has_output = True
        run.say(text_of(get(arguments, "answer", "message", "result", "text") or arguments or None) or said)
    return draft


def _code(name: str, arguments: Any) -> tuple[str, str] | None:
    """The name and the arguments must agree: `lookup_country(code="NL")` runs nothing."""
    words = {word.lower() for word in _WORDS.findall(name)}
    if query := query_in(words, arguments):
        return query, "sql"
    only_runs = bool(words) and words <= _NAMES_A_RUNNER
    if not (only_runs or words & (_PYTHON | _SHELL) or (words & _RUNS and words & _RUNNABLE)):
        return None
    command = get(arguments, "command", "commands", "cmd", "keystrokes")
    code = get(arguments, "code", "python_code", "script", "source", "cell") or command
    if code is None and only_runs and words & (_PYTHON | _SHELL | _RUNNABLE):
        code = get(arguments, "input", "query", "__arg1") if isinstance(arguments, dict) else arguments
        code = "" if arguments is None else code  # the call was recorded without its arguments
    if isinstance(code, list):
        code = ("\n" if get(arguments, "commands") else " ").join(map(text_of, code))
    if not isinstance(code, str):
        return None
    stated = text_of(get(arguments, "language", "lang")).lower()
    shell = stated in _SHELL if stated else not words & _PYTHON and bool(words & _SHELL or command)
    return code, "shell" if shell else "python"


def _edit(name: str, arguments: Any) -> dict[str, Any] | None:
    path = get(arguments, "path", "file_path")
    if not (isinstance(path, str) and re.search("edit|write|create_file|str_replace|patch", name, re.I)):
        return None
    old = text_of(get(arguments, "old_str", "old_string", "old"))
    new = text_of(get(arguments, "file_text", "new_str", "new_string", "insert_text", "content", "new"))
    command = text_of(get(arguments, "command")) or ("replace" if old else "create")
    lines = [f"-{line}" for line in old.splitlines()] + [f"+{line}" for line in new.splitlines()]
    diff = "\n".join([f"--- {path}", f"+++ {path}", *lines]) if lines else ""
    return {
        keys.EDIT_COMMAND: command if command in ("view", "create") else "replace",
        keys.EDIT_PATH: path,
        keys.DIFF: text_of(get(arguments, "diff")) or diff,
        keys.TOOL_ARGUMENTS: arguments,
    }


def finish_call(run: Builder, draft: Draft | None, result: Any, failed: Any = None) -> None:
    """`failed` is what the source says beside the result, if it says anything."""
    if draft is None or draft.name in _ANSWERING:  # the echo of the model's own words is no evidence
        return
    ok = not failed if isinstance(failed, bool) else None
    if result is None:
        draft.finish(None, ok)
        return
    for block in result if isinstance(result, list) else ():
        if "image" in text_of(get(block, "type")):
            source = get(block, "source", "image_url") or block
            data = source if isinstance(source, str) else get(source, "data", "url")
            run.add_image(draft, data, get(source, "media_type", "mime_type"))
    output = text_of(result)
    is_query = draft.attributes.get(keys.LANGUAGE) == "sql"
    if is_query and ok is not False and (table := as_table(draft.attributes[keys.CODE], output)):
        draft.set({keys.TOOL_RESULT: output})
        output = table
    elif is_query and _DATABASE_ERROR.match(output):
        ok = False
    elif isinstance(fields := parsed(output), dict):
        output, stated = _from_fields(draft, fields, output)
        ok = ok if stated is None else stated and ok is not False
    if draft.kind == "execution" and (exit_code := _EXIT_CODE.search(output)):
        draft.attributes.setdefault(keys.EXIT_CODE, int(exit_code[1]))
    if keys.EXIT_CODE in draft.attributes:
        ok = draft.attributes[keys.EXIT_CODE] == 0 and ok is not False
    elif shows_failure(output) and (ok is None or draft.kind == "execution"):
        ok = False
    elif ok is None and draft.attributes.get(keys.LANGUAGE) != "shell":
        ok = True  # Python that fails says so. A shell command need not.
    draft.finish(output, ok)
    if ok is False and (named := _ERROR_NAME.findall(without_colours(output[-2000:]))):
        draft.attributes.setdefault(keys.ERROR_TYPE, "".join(named[-1]))
    _note_created_file(run, draft)


def _from_fields(draft: Draft, fields: Data, whole: str) -> tuple[str, bool | None]:
    """The text in a result such as {"stdout", "stderr", "exit_code"}, and whether it says that all went well."""
    error = get(fields, "error", "is_error")
    stated = get(fields, "success", "ok")
    ok = False if error or fields.get("status") == "error" else stated if isinstance(stated, bool) else None
    texts = [text_of(value) for name in _TEXT_FIELDS if (value := fields.get(name)) not in (None, [])]
    if draft.kind == "tool":
        is_mcp = fields.keys() <= {"content", "isError", "structuredContent"} and texts
        return texts[0] if is_mcp else whole, ok
    exit_code = get(fields.get("metadata") or fields, *_EXIT_FIELDS)
    if type(exit_code) is int:
        draft.set({keys.EXIT_CODE: exit_code})
    # An object with other fields is what the code printed, unless it is plainly a report of a run.
    is_report = type(exit_code) is int or "stdout" in fields or ok is not None or len(texts) == len(fields)
    if not is_report or not (texts or isinstance(error, str | dict) or type(exit_code) is int):
        return whole, None
    if isinstance(error, int | float) and not isinstance(error, bool):
        return whole, None
    texts += [text_of(error)] if isinstance(error, str | dict) else []
    return "\n".join(text.rstrip("\n") for text in texts if text), ok


def shows_failure(output: str) -> bool:
    """Providers report `completed` for code that raised, so the output has to tell."""
    last_line = without_colours(output.rstrip().rpartition("\n")[2])
    return "Traceback (most recent call last)" in output or bool(
        _RAISED.match(last_line) or _REFUSED.match(output)
    )


def _note_created_file(run: Builder, draft: Draft) -> None:
    text = get(draft.attributes.get(keys.TOOL_ARGUMENTS), "file_text", "content")
    if draft.ok and draft.attributes.get(keys.EDIT_COMMAND) == "create" and isinstance(text, str) and text:
        run.add_file(draft, draft.attributes[keys.EDIT_PATH], text.encode(errors="replace"))
