"""`workings doctor`."""

import sys

import typer

from workings.cli.output import JsonFlag, print_json, safe


def doctor(as_json: JsonFlag = False) -> None:
    """Say what isolation and which models work here, and how to mend what does not."""
    from workings.cli.checkup import Finding, check_sandboxes, check_store
    from workings.models import check_models
    from workings.settings import load_settings

    settings = load_settings()
    findings, chosen = check_sandboxes(settings, lambda step: print(safe(step), file=sys.stderr))
    findings += check_store(settings)
    findings += [
        Finding("model", row.model + " (selected)" * row.selected, row.ready, row.detail)
        for row in check_models(settings)
    ]
    healthy = chosen is not None and all(found.works for found in findings if found.part == "store")
    if as_json:
        print_json({"ok": healthy, "isolation": chosen, "findings": findings})
    else:
        for found in findings:
            print(safe(f"{'yes' if found.works else 'no':<5}{found.part} {found.name}\n     {found.detail}"))
        print(f"\nCode runs under: {chosen}." if chosen else "\nNo code can be run with these settings.")
    raise typer.Exit(0 if healthy else 1)
