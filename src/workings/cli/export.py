"""`workings export`."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Literal

import typer

from workings.cli.output import JsonFlag, one_line, print_json
from workings.cli.replay import before_replays
from workings.errors import InputError
from workings.scratch import replacing

if TYPE_CHECKING:
    from workings.trace.spans import Trace

Format = Literal["notebook", "html", "otlp", "atif"]

_ENDINGS: dict[Format, tuple[str, ...]] = {
    "notebook": (".ipynb",),
    "html": (".html", ".htm"),
    "otlp": (".otlp.json", ".otlp.jsonl", ".otlp"),
    "atif": (".atif.json", ".atif.jsonl", ".atif", "trajectory.json"),
}
_FILE_ENDINGS = (".json", ".jsonl", *(ending for endings in _ENDINGS.values() for ending in endings))


def export(
    runs: Annotated[list[str], typer.Argument(metavar="RUN", help="Trace ids, last, files, folders or -.")],
    file_format: Annotated[
        str | None,
        typer.Option("--format", help="notebook, html, otlp or atif. Default: by the ending of --out."),
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="PATH", help="A file, a folder, or - for standard output. Default: this folder."
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a file that is already there.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write runs as a notebook, an HTML report, OTLP or ATIF."""
    from workings.cli.saving import check_writable
    from workings.cli.sources import Sources

    chosen = _named(file_format) if file_format else _format_of(out)
    sources = Sources([before_replays(run) for run in runs])
    if out == "-":
        if chosen == "notebook":
            raise InputError(
                "A notebook has a folder of files beside it, so it needs a path. Use --out NAME.ipynb."
            )
        for run in _together(sources, chosen):
            sys.stdout.buffer.write(_content(run, chosen))
        raise typer.Exit(2 if sources.problems else 0)

    target = Path(os.path.expanduser(out or "."))
    is_file = not os.path.isdir(target) and target.name.lower().endswith(_FILE_ENDINGS)
    is_file |= os.path.isfile(target)
    check_writable(target.parent if is_file else target)
    if is_file:
        _check_free(target, force)
    written: set[Path] = set()
    for group in [_together(sources, chosen)] if is_file else ([run] for run in sources):
        if not group:
            continue
        path = target if is_file else _own_path(group[0], target, chosen, written)
        try:
            _check_free(path, force)
            _write(group, chosen, path)
        except InputError as error:
            sources.report(str(error))
            continue
        except OSError as error:
            raise InputError(f"Cannot write {error.filename or path}: {error.strerror or error}.") from error
        written.add(path)
        for run in group if as_json else ():
            print_json({"id": run.run_id, "format": chosen, "path": path})
        if not as_json:
            print(f"Wrote {one_line(path)}")
    raise typer.Exit(2 if sources.problems else 0)


def _named(name: str) -> Format:
    for known in _ENDINGS:
        if name.lower() == known:
            return known
    raise InputError(f"There is no format {name!r}. Choose from {', '.join(_ENDINGS)}.")


def _format_of(out: str | None) -> Format:
    for name, endings in _ENDINGS.items():
        if (out or "").lower().endswith(endings):
            return name
    known = ", ".join(endings[0] for endings in _ENDINGS.values())
    raise InputError(f"Say which format with --format {'|'.join(_ENDINGS)}, or end --out in one of {known}.")


def _together(sources: "Iterable[Trace]", chosen: Format) -> list["Trace"]:
    """The runs of one file. OTLP and ATIF take a line each."""
    runs: list[Trace] = []
    for run in sources:
        if runs and chosen in ("notebook", "html"):
            raise InputError(f"One {chosen} file holds one run. For several, name a folder with --out.")
        runs.append(run)
    return runs


def _own_path(run: "Trace", folder: Path, chosen: Format, written: set[Path]) -> Path:
    stem = run.run_id[:12] if run.run_id == run.id else re.sub(r"[^A-Za-z0-9_-]+", "_", run.run_id)[:80]
    path = folder / f"run-{stem}{_ENDINGS[chosen][0]}"
    if path in written:  # two runs of one file may have the same id
        mark = hashlib.sha256(run.id.encode()).hexdigest()[:8]
        return folder / f"run-{stem}-{mark}{_ENDINGS[chosen][0]}"
    return path


def _check_free(path: Path, force: bool) -> None:
    if os.path.lexists(path) and not force:
        raise InputError(f"{path} is already there. Name another with --out, or replace it with --force.")


def _content(run: "Trace", chosen: Format) -> bytes:
    if chosen == "html":
        from workings.grading.reviews import dismissed_claims
        from workings.render.report import report_of
        from workings.trace.runs import run_of

        record = run_of(run)
        return report_of(record, dismissed_claims(run.store, record) if run.store else ()).encode(
            errors="replace"
        )
    from workings.trace import formats

    data = formats.to_otlp(run) if chosen == "otlp" else formats.to_atif(run)
    return f"{json.dumps(data)}\n".encode()


def _write(runs: list["Trace"], chosen: Format, path: Path) -> None:
    content = (
        _notebook(runs[0], path) if chosen == "notebook" else b"".join(_content(r, chosen) for r in runs)
    )
    with replacing(path) as draft:
        draft.write_bytes(content)


def _notebook(run: "Trace", path: Path) -> bytes:
    from workings.cli.saving import save_files
    from workings.render.notebook import notebook_of
    from workings.trace.runs import run_of

    folder = path.with_name(f"{path.stem}_files")

    def save(name: str, open_content: "Callable[[], IO[bytes]]") -> str:
        return save_files([(name, open_content)], folder)[0].relative_to(folder).as_posix()

    notebook, missing = notebook_of(run_of(run), folder.name, save)
    if missing:
        names = one_line(", ".join(missing), 500)
        print(f"Not in the record: {names}. Put it in {one_line(folder / 'inputs')} first.", file=sys.stderr)
    return json.dumps(notebook, indent=1, ensure_ascii=False).encode(errors="replace")
