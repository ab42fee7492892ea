"""`workings keys`."""

import sys
import time
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from workings.cli.options import grouped
from workings.cli.output import JsonFlag, print_json
from workings.errors import InputError
from workings.settings import load_settings
from workings.text import counted
from workings.trace.filters import moment_of, seconds_of

if TYPE_CHECKING:
    from workings.server.keys import Keys

app = typer.Typer(help="Make, limit, list and revoke the server's API keys.", no_args_is_help=True)

_Name = Annotated[str, typer.Argument(help="Its owner. `local` shares the command line's data.")]
_WORDS = {
    "requests_a_minute": "{:,} requests a minute",
    "sandboxes": "{:,} sandboxes",
    "storage_mb": "{:,} MB",
    "dollars_a_month": "${:,.2f} a month",
}


@dataclass(frozen=True)
class LimitFlags:
    requests_a_minute: Annotated[int | None, typer.Option("--rate", min=1, help="Requests a minute.")] = None
    sandboxes: Annotated[int | None, typer.Option(min=1, help="Live sandboxes.")] = None
    storage_mb: Annotated[int | None, typer.Option(min=1, help="What it may store.")] = None
    dollars_a_month: Annotated[
        float | None, typer.Option(min=0, max=1e9, help="What it may spend on the server's models.")
    ] = None

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


def _keys() -> "Keys":
    from workings.server.keys import Keys

    return Keys(load_settings())


@app.command()
@grouped
def add(
    name: _Name,
    expires: Annotated[str | None, typer.Option(metavar="WHEN", help="After 90d, or on 2030-01-31.")] = None,
    *,
    limits: LimitFlags,
) -> None:
    """Make a key, and print it this once. Keys of one name share their data and their limits."""
    keys, ends = _keys(), None
    if expires is not None:
        ahead = seconds_of(expires)
        ends = round(time.time() + ahead) if ahead else (moment_of(expires, "--expires") or 0) // 10**9
        if not time.time() < ends < 1 << 33:
            raise InputError(f"--expires must be a time to come, not {expires!r:.80}.")
    if limits.given:
        keys.limit(name, limits.given)
    print(keys.add(name, ends))


@app.command()
@grouped
def limit(
    name: _Name,
    reset: Annotated[bool, typer.Option("--reset", help="Go back to the server's limits first.")] = False,
    *,
    limits: LimitFlags,
) -> None:
    """Give a name limits of its own, at once, and show what it has used."""
    from workings.render.words import file_size
    from workings.store import open_store
    from workings.watching.spending import of_a_key

    keys, store = _keys(), open_store(owner=name)
    if name != "local" and not any(key["name"] == name for key in keys.list()):
        raise InputError(f"There is no key named {name!r:.80}.")
    keys.limit(name, vars(limits) if reset else limits.given)
    spent = of_a_key(store, None).sums.get("dollars", 0)
    print(f"Own limits: {_in_words(keys.own_limits(name)) or 'none'}.")
    print(f"Used: {file_size(store.size())}, and ${spent:,.2f} this month.")


@app.command("list")
def list_keys(as_json: JsonFlag = False) -> None:
    """List the stored keys."""
    keys = _keys()
    for key in (stored := keys.list()):
        made = datetime.fromtimestamp(key["created"]).astimezone()
        ends = datetime.fromtimestamp(key["expires"]).astimezone() if key.get("expires") else None
        limits = keys.own_limits(key["name"])
        if as_json:
            about = {"id": key["id"][:12], "name": key["name"], "created": made.isoformat()}
            print_json(about | {"expires": ends and ends.isoformat(), "limits": limits})
        else:
            more = filter(None, (_in_words(limits), f"expires {ends:%Y-%m-%d %H:%M}" if ends else ""))
            print("  ".join((key["id"][:12], f"{made:%Y-%m-%d %H:%M}", key["name"], *more)))
    if not stored:
        print("There are no stored keys. Make one with: workings keys add NAME", file=sys.stderr)


@app.command()
def revoke(
    name: Annotated[str, typer.Argument(help="A key's id, or an owner's name for all of theirs.")],
) -> None:
    """Stop a key from working, at once. Its data stays."""
    print(f"Revoked {counted(_keys().revoke(name), 'key')}.")


def _in_words(limits: dict[str, Any]) -> str:
    return ", ".join(_WORDS[name].format(value) for name, value in limits.items())
