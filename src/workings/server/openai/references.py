"""An `item_reference` stands for an item of a stored response. An item's id holds its response's."""

import contextlib
import functools
import re
from collections.abc import Callable, Sequence

from workings.errors import NotFoundError
from workings.server.failures import Failure
from workings.server.openai.bodies import Item
from workings.server.openai.wire import Data
from workings.store import Store
from workings.store.responses import RESPONSE

_ID = re.compile("[a-z]+_([0-9a-f]{32})[0-9a-f]+")
Finder = Callable[[str], tuple[Data, str] | None]
Sourced = list[tuple[Item, str | None]]
"""Each item, with the trace that it was taken from if it was a reference."""


def resolved(store: Store, items: Sequence[Item]) -> Sourced:
    find, seen = _finder(store), set()
    result: Sourced = []
    for item in items:
        if item.type != "item_reference":
            result.append((item, None))
        elif item.id not in seen:  # Vercel's AI SDK may name a code call for both its call and its result
            seen.add(item.id)
            if not (found := find(item.id or "")):
                message = f"There is no stored item {item.id!r:.80}. Leave it out, or send it whole."
                hint = " This server stores no content, so set store to false."
                raise Failure(404, message + hint * (not store.settings.store_content), param="input")
            result.append((Item.model_validate(found[0]), found[1]))
    return result


def earlier_container(items: Sourced, before: Data) -> str | None:
    """The one that the conversation last used. `before` is the context of the previous response."""
    named = (item.container_id for item, _ in reversed(items) if item.container_id)
    return next(named, before.get("container_id"))


def listed(store: Store, items: Sequence[Data]) -> list[Data]:
    """A reference is stored as such, so that what it names is gone from every list once that is deleted."""
    find = _finder(store)
    found = (find(item["id"]) if item["type"] == "item_reference" else (item, "") for item in items)
    return list({item["id"]: item for item, _ in filter(None, found)}.values())


def _finder(store: Store) -> Finder:
    response_of = functools.cache(lambda name: store.resources.get(RESPONSE, f"resp_{name}"))

    def find(item_id: str) -> tuple[Data, str] | None:
        with contextlib.suppress(NotFoundError):
            if named := _ID.fullmatch(item_id):
                response = response_of(named[1])
                for item in (*response["output"], *response["_input"]):
                    if item["id"] == item_id and item["type"] != "item_reference":
                        return item, response["workings"]["trace_id"]
        return None

    return find
