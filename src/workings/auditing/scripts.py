"""Finds the typed constants in a step of any kind: Python, a shell command, a query or a file edit."""

import json
import re
import textwrap
from dataclasses import dataclass, field

from workings.auditing.flow import Constant, Constants, Flow, follow
from workings.derivations.code import parse
from workings.records.step import Language

_FILE_NAME = re.compile(r"(?<![\w.-])[\w.-]+\.[A-Za-z]\w{0,7}\b")
_NOTEBOOK_ESCAPE = re.compile(r"^[ \t]*[!%].*", re.M)
_HEREDOC = re.compile(
    r"^(?P<head>[^\n<]*<<-?\s*['\"]?(?P<mark>\w+)[^\n]*)\n(?P<body>.*?)(?:^[ \t]*(?P=mark)$|\Z)", re.M | re.S
)
_QUOTED = r""""(?:\\.|[^"\\])*"|'[^']*'"""
_INLINE_PYTHON = re.compile(rf"\bpython[\d.]* +-c +({_QUOTED})", re.S)
_ECHO = re.compile(
    rf"\b(?:echo|printf) +(?P<text>(?:{_QUOTED}|\$\([^\n]*\)|[^\n;&|>\"'])*)(?P<then>\|(?!\|)|>+ *\S+)?"
)
_EXPANSION = re.compile(r"\$\(.*\)|`[^`]*`|\$\{[^}]*\}|\$[A-Za-z_]\w*|\\n|%[-\d.]*[dsf]|[\"']|^-[en] ")
_ASSIGNMENT = re.compile(r"""(?:^|[;\s])(\w+)=["']?([-\d.,]+)["']?(?=$|[;\s])""")
_REDIRECT = re.compile(r"(?:>+|\btee) *(\S+)")


@dataclass
class Session:
    """Reads a run's steps in order, since variables and files last from one step to the next."""

    variables: dict[str, Constants] = field(default_factory=dict)
    files: dict[str, list[Constant]] = field(default_factory=dict)
    """For each file that the model wrote itself, the constants that reading or running it shows."""

    def read(self, code: str, language: Language) -> Flow:
        if language == "sql":
            from workings.auditing.sql_constants import follow_query  # its parser is slow to import

            return follow_query(code)
        flow = Flow()
        edit = _from_diff(code) if language == "edit" else _as_edit(code)
        tree = parse(_NOTEBOOK_ESCAPE.sub("", code)) if language == "python" else None
        if edit:
            self._save(*edit, flow)
        elif tree:
            _merge(flow, follow(tree, self.variables))
            self.follow_shell("\n".join(_NOTEBOOK_ESCAPE.findall(code)), flow)
        else:
            self.follow_shell(code, flow)
        names = set(_FILE_NAME.findall(code))
        for name in names & self.files.keys():
            flow.shown += self.files[name]
        for name in names if flow.written else ():
            self.files.setdefault(name, []).extend(flow.written)
        # Written and read back in one step.
        flow.shown += flow.written if re.search(r"\.read|read_|load|\bcat\b", code) else []
        return flow

    def follow_shell(self, script: str, flow: Flow) -> None:
        for heredoc in _HEREDOC.finditer(script):
            if target := _REDIRECT.search(heredoc["head"]):
                self._save(target[1], heredoc["body"], flow)
            elif "python" in heredoc["head"]:
                _merge(flow, _script_flow(heredoc["body"]))
            elif re.search(r"\bcat\b", heredoc["head"]) and "|" not in heredoc["head"]:
                flow.shown += _lines(heredoc["body"])
        script = _HEREDOC.sub("", script)
        for quoted in _INLINE_PYTHON.findall(script):
            _merge(flow, _script_flow(quoted[1:-1].replace('\\"', '"')))
        script = _INLINE_PYTHON.sub("", script)
        assigned = dict(_ASSIGNMENT.findall(script))
        for echo in _ECHO.finditer(script):
            text = re.sub(r"\$\{?(\w+)\}?", lambda name: assigned.get(name[1], name[0]), echo["text"])
            text = _EXPANSION.sub("\n", text)
            if not echo["then"]:
                flow.shown += _lines(text)
            elif echo["then"].startswith(">"):
                self._save(echo["then"], text, flow)
        flow.inputs += _lines(script)

    def _save(self, path: str, content: str, flow: Flow) -> None:
        if path.strip("'\"").endswith(".py"):
            saved = _script_flow(content)
        elif path.strip("'\"").endswith(".sh"):
            saved = Flow()
            Session().follow_shell(content, saved)
        else:
            saved = Flow(typed=_lines(content), shown=_lines(content))
        flow.typed += saved.typed
        flow.inputs += saved.inputs
        # An editor's diff, or a listing of the file, repeats its lines.
        listing = [Constant(line.text, line.line, beside=line.text) for line in _lines(content)]
        is_script = path.strip("'\"").endswith((".py", ".sh"))
        for name in _FILE_NAME.findall(path)[-1:]:
            self.files.setdefault(name, []).extend(saved.shown + (listing if is_script else []))


def edited_path(code: str, language: Language) -> str | None:
    """The file that the step changes, where it is an edit."""
    if language == "edit":
        return _from_diff(code)[0]
    edit = _as_edit(code)
    return edit[0] if edit and not re.search(r'"command": ?"view"', code) else None


def _from_diff(diff: str) -> tuple[str, str]:
    """The path and the added text of a unified diff."""
    lines = diff.split("\n")
    path = next((line[4:] for line in lines if line.startswith("+++ ")), "")
    added = (line[1:] for line in lines if line.startswith("+") and not line.startswith("+++ "))
    return path, textwrap.dedent("\n".join(added))


def _as_edit(code: str) -> tuple[str, str] | None:
    """The path and the new text, where the step is a call to a file editor, recorded as JSON."""
    if not code.lstrip().startswith("{"):
        return None
    try:
        call = json.loads(code)
    except (ValueError, RecursionError):
        return None
    if not isinstance(call.get("path"), str):
        return None
    texts = [
        text for key, text in call.items() if key not in ("path", "command") and not key.startswith("old")
    ]
    return call["path"], "\n".join(text for text in texts if isinstance(text, str))


def _script_flow(code: str) -> Flow:
    tree = parse(code)
    return follow(tree, {}) if tree else Flow()


def _lines(text: str) -> list[Constant]:
    return [Constant(line.strip(), number) for number, line in enumerate(text.split("\n"), 1) if line.strip()]


def _merge(flow: Flow, other: Flow) -> None:
    flow.typed += other.typed
    flow.shown += other.shown
    flow.inputs += other.inputs
    flow.written += other.written
