"""A run as a Jupyter notebook that runs top to bottom without this package."""

import base64
import io
import json
import re
import textwrap
import zipfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

from workings.errors import InputError
from workings.records import CellError, Claim, InputFile, RecordedRun, Step
from workings.records.claim import cautions_of
from workings.render.pictures import picture_type
from workings.replay import edits
from workings.replay.inputs import named_input
from workings.replay.paths import paths_read, with_local_paths
from workings.replay.recorded_tools import failure_of, recorded_calls
from workings.replay.script import Script, check_has_code, inputs_of, local_name, script_of

Cell = dict[str, Any]
Save = Callable[[str, Callable[[], IO[bytes]]], str]
"""Saves a file in the notebook's folder, and gives its path there."""

_HERE = Path(__file__).parent
_WARNING = (
    "> **This notebook runs code that a model wrote, with no sandbox.** It can do anything that you can: read "
    "your files, change them and use the network. Read it before you run it, or use `workings replay`, which "
    "runs it in a sandbox. The outputs below are the recorded ones until you do."
)
_CRASHES = {"memory": "ran out of memory", "crashed": "crashed Python"}
_RESTART = "_forget_variables()  # as the run did here"
_EXITS = re.compile(r"\bsys\.exit\(|\bSystemExit\b")


def notebook_of(run: RecordedRun, folder: str, save: Save) -> tuple[dict[str, Any], list[str]]:
    """The notebook, and the names of the inputs that the record lacks. `folder` is beside the notebook."""
    script = script_of(run)
    check_has_code(run)
    if not inputs_of(script):
        script = (*map(named_input, dict.fromkeys(paths_read(script).values())), *script)
    missing = [item.name for item in inputs_of(script) if not item.is_stored]
    questions = [f"Asked earlier: {_prose(text)}" for text in run.earlier_questions]
    opening = _markdown("\n\n".join(["# Question", *questions, _prose(run.question), _WARNING]))
    cells = [_marked(opening, question=run.question), _marked(_code(_setup(run, script, folder, save)))]
    for item in with_local_paths(script, "."):
        if isinstance(item, Step):
            cells += _step(item)
        else:
            cells.append(
                _marked(_staging(item, folder, save) if isinstance(item, InputFile) else _code(_RESTART))
            )
    if run.answer:
        answer = _markdown(f"# Answer\n\nAs it was recorded.\n\n{_prose(run.answer)}")
        cells.append(_marked(answer, answer=run.answer))
        cells += [_markdown(_claims(run.claims))] if run.claims else []
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = {
        "nbformat": 4,
        "nbformat_minor": 5,
        "metadata": {"kernelspec": kernel, "language_info": {"name": "python"}, "workings": {"run": run.id}},
        "cells": [cell | {"id": f"cell-{number}"} for number, cell in enumerate(cells, 1)],
    }
    return notebook, missing


def _setup(run: RecordedRun, script: Script, folder: str, save: Save) -> str:
    values = {"FOLDER": folder, "LOADER": save("load_table.zip", partial(io.BytesIO, _loader()))}
    parts = ["setup"]
    if calls := recorded_calls(run, script):
        results = [[call.tool, call.arguments, call.result, failure_of(call)] for call in calls]
        values["RESULTS"] = save("tool_results.json", partial(io.BytesIO, json.dumps(results).encode()))
        parts.append("tools")
    source = "\n\n".join(
        (_HERE / "templates" / f"{part}.py.txt").read_text(encoding="utf-8") for part in parts
    )
    versions = (run.environment and run.environment.libraries) or {}
    listed = re.sub(r"[^\w.+= -]", "", " ".join(f"{name}=={version}" for name, version in versions.items()))
    comment = f"# The run had: {listed}\n" if listed else ""
    source = re.sub(r"\$([A-Z]+)", lambda name: repr(values[name[1]]), source)
    return f"{comment}{source}\n\n_SET_UP = set(globals())"


def _loader() -> bytes:
    """The sandbox's table loader as an archive that Python can import. It is copied, never imported here."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for module in sorted((_HERE.parent / "guest" / "tables").glob("*.py")):
            member = zipfile.ZipInfo(f"workings_tables/{module.name}")
            archive.writestr(member, module.read_bytes(), zipfile.ZIP_DEFLATED)
        typed = (_HERE.parent / "guest" / "tools" / "typed.py").read_bytes()
        archive.writestr(zipfile.ZipInfo("workings_typed.py"), typed, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def _staging(given: InputFile, folder: str, save: Save) -> Cell:
    options = f", {dict(given.read_options)!r}" if given.read_options else ""
    if given.is_stored:
        return _code(f"_stage({given.name!r}, {save(f'inputs/{given.name}', given.open)!r}{options})")
    source = f"inputs/{given.name}"
    note = f"# The record does not hold this file. Put it at {f'{folder}/{source}'!r}."
    return _code(f"{note}\n_stage({given.name!r}, {source!r}{options})")


def _step(step: Step) -> Iterator[Cell]:
    title = f"## Step {step.number}" if step.number else "## A step of an earlier turn"
    if crash := _CRASHES.get(step.status or ""):
        code = "\n".join(f"    {line}" for line in step.code.splitlines())
        yield _markdown(f"{title}\n\nThis step {crash}, so it is not run here.\n\n{code}")
        yield from [_marked(_code(_RESTART))] if step.variables_kept is False else ()
        return
    if step.was_interrupted:
        how = "ran out of time" if step.status == "timeout" else "was interrupted"
        kept = "so only the statements that it had finished are run" if step.code else "so it is not run"
        yield _markdown(f"{title}\n\nThis step {how}, {kept} here.")
        yield from [_code(step.code)] if step.code else ()
        return
    if step.language == "edit" and not edits.changes_a_file(step):
        did = "tried to edit" if step.ok is False else "viewed"
        yield _markdown(f"{title}\n\nThe model {did} {_literal(local_name(step.path))}. Nothing changed.")
        return
    if step.language == "sql":
        query = textwrap.indent(f"{step.code}\n\n{step.output or ''}", "    ")
        yield _markdown(f"{title}\n\nThis ran on the agent's own database, so it is not run here.\n\n{query}")
        return
    failed = step.failed
    yield _markdown(f"{title}\n\nThis step failed, and the notebook goes on after it." if failed else title)
    source = {"shell": f"%%bash\n{step.code}", "edit": _edit(step)}.get(step.language, step.code)
    cell = _code(source, list(_outputs(step)))
    if step.output is not None:  # without a count, a cell that printed nothing reads as never run
        cell["execution_count"] = step.number or 0
    if failed or (step.language == "python" and _EXITS.search(step.code)):
        cell["metadata"]["tags"] = ["raises-exception"]
    yield cell


def _edit(step: Step) -> str:
    if step.language != "edit":
        return ""
    hunks = edits.replacements(step)
    if step.command != "create" and hunks and all(old for old, _ in hunks):
        return "\n".join(
            f"_replace_in_file({local_name(step.path)!r}, {old!r}, {new!r})" for old, new in hunks
        )
    if (line := edits.insert_line(step)) is not None and hunks:
        return f"_insert_in_file({local_name(step.path)!r}, {line}, {hunks[0][1]!r})"
    try:
        content = edits.edited(step, None)
    except InputError as error:
        return f"print({str(error)!r})"
    text = "".join(f"\n    {line!r}" for line in content.decode(errors="replace").splitlines(keepends=True))
    return f"_write_file(\n    {local_name(step.path)!r},{text or repr('')}\n)"


def _outputs(step: Step) -> Iterator[Cell]:
    if step.output:
        stream = "stderr" if step.failed else "stdout"
        yield {"output_type": "stream", "name": stream, "text": f"{step.output}\n"}
    if step.failed:
        error = step.error or CellError("", "")
        yield {
            "output_type": "error",
            "ename": error.name or "Error",
            "evalue": error.message,
            "traceback": [],
        }
    for file in step.artifacts or ():
        if file.kind != "file" and (media_type := picture_type(file)):
            data = {media_type: base64.b64encode(file.read()).decode(), "text/plain": file.name}
            yield {"output_type": "display_data", "data": data, "metadata": {}}


def _claims(claims: Sequence[Claim]) -> str:
    rows = [
        f"| {_literal(claim.text)} | {f'**{claim.status}** (flagged)' if claim.flagged else claim.status} "
        f"| {claim.step or ''} | {_literal(claim.evidence or claim.reason)} | {_literal(' → '.join(claim.chain))} |"
        for claim in claims
    ]
    head = "## Claims\n\nBacked is not the same as correct, and a flag is a reason to look.\n"
    cautions = [f"\n**Caution:** {_literal(each.message)}" for each in cautions_of(claims)]
    titles = ["| Claim | Status | Step | Evidence | Workings |", "|---|---|---|---|---|"]
    return "\n".join([head, *titles, *rows, *cautions])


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
