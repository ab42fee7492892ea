"""`workings serve`."""

import contextlib
import os
import sys
from dataclasses import dataclass
from typing import Annotated, Literal

import typer

from workings.cli.options import BudgetFlags, JailFlags, grouped
from workings.errors import ConfigError
from workings.extras import needing_extra
from workings.text import counted


@dataclass(frozen=True)
class ServerLimits:
    json_mb: Annotated[int, typer.Option(min=1, help="The largest request that is no upload.")] = 16
    requests_a_minute: Annotated[
        int, typer.Option("--rate", min=1, help="Requests a minute, for each key.")
    ] = 6000
    sandboxes: Annotated[int, typer.Option(min=1, help="Live sandboxes, for each key.")] = 32
    storage_mb: Annotated[int, typer.Option(min=1, help="What each key may store.")] = 20_480
    workers: Annotated[
        int | None, typer.Option(min=1, max=256, help="Processes that answer. Default: one a core, up to 16.")
    ] = None
    drain_seconds: Annotated[float, typer.Option(min=0, help="How long a shutdown waits for work.")] = 30


@grouped
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A name that clients use for it. Repeat it for more."),
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(help="As for ask. Repeat it to offer more; the first is the default.")
    ] = None,
    local_only: Annotated[bool, typer.Option("--local-only", help="Refuse hosted models.")] = False,
    tools_for: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A key's name that gets --tools and --database, as local does."),
    ] = None,
    database: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="A database to ask about. Repeat it for more.")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the sandboxes on this Ray cluster's workers.")
    ] = None,
    public_url: Annotated[
        str, typer.Option(metavar="URL", help="The server's address, for links in alerts.")
    ] = "",
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"],
        typer.Option(help="At info, a JSON line for each request."),
    ] = "info",
    *,
    limits: ServerLimits,
    budget: BudgetFlags,
    sandbox: JailFlags,
) -> None:
    """Serve the web pages, OpenAI's and E2B's APIs, OTLP and our own, on one port."""
    from workings.models.resolve import parse_model
    from workings.settings import load_settings

    with needing_extra("server", "Serving"):
        from workings.server.listening import run
    from workings.sandbox import AsyncSandbox
    from workings.sandbox.inputs import find_inputs
    from workings.server.config import Config
    from workings.server.keys import LOCAL, Keys

    if ray:  # each sandbox loads the settings for itself, whichever route or tool makes it
        os.environ["WORKINGS_RAY"] = ray
    settings = load_settings(local_only=local_only or None, isolation=sandbox.isolation)
    for name in model or ():
        parse_model(name, settings)
    if tools_for and sandbox.tools is None and not database:
        raise ConfigError("--tools-for needs --tools FILE or --database URL.")
    for name in sorted({*(tools_for or ())} - {LOCAL, *(key["name"] for key in Keys(settings).list())}):
        print(f"Warning: --tools-for names {name!r}, and no key has that name yet.", file=sys.stderr)
    for_every_key = sandbox.options()
    tools = for_every_key.pop("tools")
    AsyncSandbox(**for_every_key)  # starts nothing, but refuses now the options that every request would meet
    for each in find_inputs(database or (), sandbox.limits(), settings).databases:
        each.describe()
    config = Config(
        settings=settings,
        key=os.environ.get("WORKINGS_API_KEY", "").strip() or None,
        hosts=(host, *(allow_host or ())),
        model=model[0] if model else None,
        models=tuple(model or ()),
        budget=budget.budget(),
        sandbox=for_every_key,
        tools=tools,
        tools_for=tuple(tools_for or ()),
        databases=tuple(database or ()),
        upload_mb=sandbox.limits().upload_mb,
        public_url=public_url,
        log_level=log_level,
        **vars(limits),
    )

    def announce(url: str, link: str) -> None:
        if settings.ray:
            _join_cluster(settings.ray)
        if tools:  # a mistake in the file should show now, not at someone's first question
            count = len(opened.enter_context(tools).list())
            print(f"The Ask page has {counted(count, 'tool')}.", file=sys.stderr)
        stored = Keys(settings)
        if config.key is None and not stored.list():
            print(f"Your API key, which is shown only now: {stored.add(LOCAL)}", flush=True)
        elif config.key is None:
            print(f"If you have lost your key, make another: workings keys add {LOCAL}", file=sys.stderr)
        print(
            f"Serving on {url}. OpenAI's base URL is {url}/v1; the routes are at {url}/api/docs", flush=True
        )
        print(f"Open this link to sign in to the pages: {link}", flush=True)

    with contextlib.ExitStack() as opened:
        run(config, host, port, announce)


def _join_cluster(address: str) -> None:
    """Now, so that a mistake does not wait for the first sandbox."""
    from workings.sandbox.background import background, run_sync

    workers = run_sync(background().backends.cluster(address)).workers.ready
    print(
        f"Sandboxes run on the Ray cluster at {address}, which has {counted(len(workers), 'worker')}.",
        file=sys.stderr,
    )
