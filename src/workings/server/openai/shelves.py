"""Where files and containers are kept: in the store or, with `store_content` off, in a temporary one."""

import contextlib
import dataclasses
import functools

from workings.errors import NotFoundError
from workings.scratch import scratch_folder
from workings.server.state import State
from workings.store import Store, open_store


class Shelves:
    def __init__(self, state: State) -> None:
        self._folder = contextlib.ExitStack()
        self._siblings = state.siblings
        settings = state.config.settings
        if not settings.store_content:
            home = self._folder.enter_context(scratch_folder("containers"))
            settings = dataclasses.replace(
                settings, home=home, database_url="", blob_url="", retention_days=None
            )
        self._temporary = functools.cache(functools.partial(open_store, settings))

    def for_new(self, store: Store) -> Store:
        return store if store.settings.store_content else self._temporary(store.owner)

    def all(self, store: Store) -> list[Store]:
        """What was stored before the setting was turned off is still there."""
        return [store] if store.settings.store_content else [store, self.for_new(store)]

    def holding(self, store: Store, kind: str, resource_id: str) -> Store:
        for shelf in self.all(store):
            with contextlib.suppress(NotFoundError):
                shelf.resources.get(kind, resource_id)
                return shelf
        raise NotFoundError(f"There is no {kind} {resource_id!r:.80}.")

    async def close(self) -> None:
        if (
            len(self._siblings.all) == 1
        ):  # or others may still be at work, and it goes when the first one exits
            self._folder.close()
