"""A run as a Jupyter notebook that runs top to bottom without this package."""

import base64
import io
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

from workings.errors import InputError
from workings.grading.audit import Claim, audit_transcript
from workings.grading.replay import edits
from workings.grading.replay.paths import paths_read, with_local_paths
from workings.grading.replay.script import Action, Input, Script, check_has_code, inputs_of, script_of
from workings.grading.replay.steps import failed_before
from workings.render.pictures import picture_type
from workings.trace import keys
from workings.trace.recorded import Recorded

Cell = dict[str, Any]
Save = Callable[[str, Callable[[], IO[bytes]]], str]
"""Saves a file in the notebook's folder, and gives its path there."""

_HERE = Path(__file__).parent
_WARNING = (
    "> **This notebook runs code that a model wrote, with no sandbox.** It can do anything that you can: read "
    "your files, change them and use the network. Read it before you run it, or use `workings replay`, which "
    "runs it in a sandbox. The outputs below are the recorded ones until you do."
)
_STOPPED = {"timeout": "ran out of time", "memory": "ran out of memory", "crashed": "crashed Python"}
_EXITS = re.compile(r"\bsys\.exit\(|\bSystemExit\b")


def notebook_of(run: Recorded, folder: str, save: Save) -> tuple[dict[str, Any], list[str]]:
    """The notebook, and the names of the inputs that the record lacks. `folder` is beside the notebook."""
    transcript, script = run.transcript, script_of(run)
    check_has_code(script, run)
    if not inputs_of(script):
        script = (*(Input(name, None) for name in dict.fromkeys(paths_read(script).values())), *script)
    missing = [item.name for item in inputs_of(script) if item.is_missing]
    questions = [f"Asked earlier: {_prose(text)}" for text in transcript.earlier_questions]
    opening = _markdown("\n\n".join(["# Question", *questions, _prose(transcript.question), _WARNING]))
    cells = [_marked(opening, question=transcript.question), _marked(_code(_setup(script, folder, save)))]
    for item in with_local_paths(script, "."):
        cells += [_marked(_staging(item, folder, save))] if isinstance(item, Input) else _step(item)
    if transcript.answer:
        claims = _claims(audit_transcript(transcript))
        answer = _markdown(f"# Answer\n\nAs it was recorded.\n\n{_prose(transcript.answer)}")
        cells.append(_marked(answer, answer=transcript.answer))
        cells += [_markdown(claims)] if claims else []
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = {
        "nbformat": 4,
        "nbformat_minor": 5,
        "metadata": {"kernelspec": kernel, "language_info": {"name": "python"}, "workings": {"run": run.id}},
        "cells": [cell | {"id": f"cell-{number}"} for number, cell in enumerate(cells, 1)],
    }
    return notebook, missing


def _setup(script: Script, folder: str, save: Save) -> str:
    loader = save("load_table.zip", partial(io.BytesIO, _loader()))
    source = (_HERE / "templates" / "setup.py.txt").read_text(encoding="utf-8")
    values = {"FOLDER": repr(folder), "LOADER": repr(loader)}
    spans = (item.span for item in script if isinstance(item, Action))
    versions = next(
        (found for span in spans if isinstance(found := span.attributes.get(keys.LIBRARIES), dict)), {}
    )
    listed = re.sub(r"[^\w.+= -]", "", " ".join(f"{name}=={version}" for name, version in versions.items()))
    comment = f"# The run had: {listed}\n" if listed else ""
    return comment + re.sub(r"\$(FOLDER|LOADER)", lambda name: values[name[1]], source)


def _loader() -> bytes:
    """The sandbox's table loader as an archive that Python can import. It is copied, never imported here."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for module in sorted((_HERE.parent / "guest" / "tables").glob("*.py")):
            member = zipfile.ZipInfo(f"workings_tables/{module.name}")
            archive.writestr(member, module.read_bytes(), zipfile.ZIP_DEFLATED)
    return content.getvalue()


def _staging(given: Input, folder: str, save: Save) -> Cell:
    options = f", {dict(given.read_options)!r}" if given.read_options else ""
    if given.file and given.file.open:
        return _code(f"_stage({given.name!r}, {save(f'inputs/{given.name}', given.file.open)!r}{options})")
    source = f"inputs/{given.name}"
    note = f"# The record does not hold this file. Put it at {f'{folder}/{source}'!r}."
    return _code(f"{note}\n_stage({given.name!r}, {source!r}{options})")


def _step(action: Action) -> Iterator[Cell]:
    step = action.step
    title = f"## Step {action.number}" if action.number else "## A step of an earlier turn"
    stopped = _STOPPED.get(str(action.span.attributes.get(keys.STATUS)))
    if stopped or (action.span.end is None and step.output is None):
        code = "\n".join(f"    {line}" for line in step.code.splitlines())
        yield _markdown(f"{title}\n\nThis step {stopped or 'never ended'}, so it is not run here.\n\n{code}")
        return
    if step.language == "edit" and not edits.changes_a_file(action):
        did = "tried to edit" if step.ok is False else "viewed"
        yield _markdown(f"{title}\n\nThe model {did} {_literal(action.path)}. Nothing changed.")
        return
    failed = failed_before(action)
    yield _markdown(f"{title}\n\nThis step failed, and the notebook goes on after it." if failed else title)
    source = {"shell": f"%%bash\n{step.code}", "edit": _edit(action)}.get(step.language, step.code)
    cell = _code(source, list(_outputs(action)))
    if step.output is not None:  # without a count, a cell that printed nothing reads as never run
        cell["execution_count"] = action.number or 0
    if failed or (step.language == "python" and _EXITS.search(step.code)):
        cell["metadata"]["tags"] = ["raises-exception"]
    yield cell


def _edit(action: Action) -> str:
    if action.step.language != "edit":
        return ""
    hunks = edits.replacements(action)
    if action.span.attributes.get(keys.EDIT_COMMAND) != "create" and hunks and all(old for old, _ in hunks):
        return "\n".join(f"_replace_in_file({action.path!r}, {old!r}, {new!r})" for old, new in hunks)
    if (line := edits.insert_line(action)) is not None and hunks:
        return f"_insert_in_file({action.path!r}, {line}, {hunks[0][1]!r})"
    try:
        content = edits.edited(action, None)
    except InputError as error:
        return f"print({str(error)!r})"
    text = "".join(f"\n    {line!r}" for line in content.decode(errors="replace").splitlines(keepends=True))
    return f"_write_file(\n    {action.path!r},{text or repr('')}\n)"


def _outputs(action: Action) -> Iterator[Cell]:
    if action.step.output:
        stream = "stderr" if failed_before(action) else "stdout"
        yield {"output_type": "stream", "name": stream, "text": f"{action.step.output}\n"}
    if failed_before(action):
        name, message = (action.span.attributes.get(key) for key in (keys.ERROR_TYPE, keys.ERROR_MESSAGE))
        yield {
            "output_type": "error",
            "ename": str(name or "Error"),
            "evalue": str(message or ""),
            "traceback": [],
        }
    for file in action.step.artifacts or ():
        if file.kind != "file" and (media_type := picture_type(file)):
            data = {media_type: base64.b64encode(file.read()).decode(), "text/plain": file.name}
            yield {"output_type": "display_data", "data": data, "metadata": {}}


def _claims(claims: Sequence[Claim]) -> str:
    rows = [
        f"| {_literal(claim.text)} | {f'**{claim.status}** (flagged)' if claim.flagged else claim.status} "
        f"| {claim.step or ''} | {_literal(claim.evidence or claim.reason)} |"
        for claim in claims
    ]
    head = "## Claims\n\nBacked is not the same as correct, and a flag is a reason to look.\n"
    return (
        "\n".join([head, "| Claim | Status | Step | Evidence |", "|---|---|---|---|", *rows]) if rows else ""
    )


def _prose(text: str) -> str:
    """Markdown that loads nothing and holds no HTML. Two prices would otherwise be read as a formula."""
    text = re.sub(r"<(?=[A-Za-z/!?])", "&lt;", text).replace("![", "!&#91;")
    return re.sub(r"(?<!\\)\$(?=\d)", r"\\$", text)


def _literal(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&~!]", lambda sign: f"&#{ord(sign[0])};", " ".join(text.split()))


def _markdown(source: str) -> Cell:
    return _marked({"cell_type": "markdown", "metadata": {}, "source": source.splitlines(keepends=True)})


def _marked(cell: Cell, **stands_for: str) -> Cell:
    """Tells an import that the cell is ours and no step of the run, and what it stands for, if anything."""
    return cell | {"metadata": {"workings": stands_for}}


def _code(source: str, outputs: Sequence[Cell] = ()) -> Cell:
    lines = source.rstrip("\n").splitlines(keepends=True)
    return {
        "cell_type": "code",
        "metadata": {},
        "source": lines,
        "execution_count": None,
        "outputs": [*outputs],
    }
