"""`workings doctor`."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING

import typer

from workings.cli.output import JsonFlag, print_json, safe
from workings.errors import WorkingsError

if TYPE_CHECKING:
    from workings.settings import Settings

_DATA_LIBRARIES = ("pandas", "matplotlib", "openpyxl", "pyarrow", "charset-normalizer")


@dataclass(frozen=True)
class Finding:
    part: str
    name: str
    works: bool
    detail: str


def doctor(as_json: JsonFlag = False) -> None:
    """Say what isolation and which models work here, and how to mend what does not."""
    from workings.models import check_models
    from workings.settings import load_settings

    settings = load_settings()
    print("Trying each kind of sandbox...", file=sys.stderr)
    findings = [*_check_sandboxes(), _check_store(settings)]
    findings += [
        Finding("model", row.model + " (selected)" * row.selected, row.ready, row.detail)
        for row in check_models(settings)
    ]
    working = [found.name for found in findings if found.part == "isolation" and found.works]
    chosen = next((name for name in working if settings.isolation in ("auto", name)), None)
    healthy = chosen is not None and all(found.works for found in findings if found.part == "store")
    if as_json:
        print_json({"ok": healthy, "isolation": chosen, "findings": findings})
    else:
        for found in findings:
            print(safe(f"{'yes' if found.works else 'no':<5}{found.part} {found.name}\n     {found.detail}"))
        print(f"\nCode runs under: {chosen}." if chosen else "\nNo code can be run until a sandbox works.")
    raise typer.Exit(0 if healthy else 1)


def _check_sandboxes() -> list[Finding]:
    from workings.isolation.placement import FORKING as BACKENDS
    from workings.isolation.remedies import remedy
    from workings.sandbox import Sandbox

    findings = []
    libraries = None
    for name in BACKENDS:
        try:
            with Sandbox(isolation=name) as box:
                cell, info = box.run("6 * 7"), box.info
        except WorkingsError as error:
            cause = "; ".join(getattr(error, "causes", {}).values()) or str(error)
            findings.append(Finding("isolation", name, False, f"{cause.rstrip('.')}. {remedy(name, cause)}"))
            continue
        libraries = info.libraries
        detail = (
            "Weaker than namespaces: see docs/security.md. " * info.weaker
            + f"Enforces: {', '.join(sorted(info.enforces))}."
        )
        findings.append(Finding("isolation", name, cell.data == 42, detail if cell.ok else cell.output))
    if libraries is not None:
        missing = [name for name in _DATA_LIBRARIES if name not in libraries]
        detail = f"Missing {', '.join(missing)}. Install the `data` extra." if missing else "Installed."
        findings.append(Finding("libraries", "for data files and charts", not missing, detail))
    return findings


def _check_store(settings: "Settings") -> Finding:
    from workings.store import open_store

    try:
        open_store(settings)
    except WorkingsError as error:
        return Finding("store", str(settings.home), False, str(error))
    return Finding("store", str(settings.home), True, "Opens. Set WORKINGS_HOME to keep traces elsewhere.")
