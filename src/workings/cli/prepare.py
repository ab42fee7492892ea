"""`workings prepare`."""

import importlib
import sys
from typing import Annotated, Literal

import typer

from workings.cli.output import safe


def prepare(
    backend: Annotated[Literal["container", "microvm"], typer.Argument(help="The kind of isolation.")],
    python: Annotated[
        str | None,
        typer.Option(
            help="A Python environment of this machine to copy. A container then needs no download."
        ),
    ] = None,
    package: Annotated[
        list[str] | None, typer.Option(help="An extra package or wheel, from the setting allowed_packages.")
    ] = None,
) -> None:
    """Build the image that containers or micro-VMs start from, and try it."""
    from workings.isolation.placement import Placement
    from workings.sandbox import Sandbox
    from workings.settings import load_settings

    builder = importlib.import_module(f"workings.isolation.{backend}.image")
    # The image is made on this machine, so it is tried here, and not on a cluster's worker.
    settings = load_settings(isolation=backend, python=python, packages=tuple(package or ()) or None, ray="")
    builder.prepare(Placement(settings), lambda step: print(safe(step), file=sys.stderr))
    print("Starting a sandbox in it...", file=sys.stderr)
    with Sandbox(_settings=settings) as box:
        print(f"Ready: {box.info.boundary}, image {box.info.image}. Use it with --isolation {backend}.")
