"""JSON records by kind and id, for the server. Each may hold blobs."""

import json
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import delete, select, tuple_, update

from workings.errors import NotFoundError
from workings.store.blobs import Blobs
from workings.store.database import Database, plain
from workings.store.schema import resources

Data = dict[str, Any]


class Resources:
    def __init__(self, database: Database, blobs: Blobs, owner: str) -> None:
        self._database, self._blobs, self._owner = database, blobs, owner

    def put(
        self,
        kind: str,
        resource_id: str,
        data: Mapping[str, Any],
        *,
        parent: str = "",
        blobs: Collection[str] | None = None,
        trace_id: str | None = None,
    ) -> None:
        """Stores or replaces it. `blobs`, if given, are all that it needs. It is deleted with `trace_id`."""
        row = self._key(kind, resource_id) | {"parent": plain(parent), "created_ns": time.time_ns()}
        with self._database.write(self._owner) as connection:
            statement = self._database.upsert(resources, ("data", "trace_id"))
            connection.execute(statement, row | {"data": json.dumps(data), "trace_id": trace_id})
            if blobs is not None:
                if blobs:
                    self._blobs.hold(self.holder(kind, resource_id), blobs)
                self._blobs.release(self.holder(kind, resource_id), but=blobs)

    def update(self, kind: str, resource_id: str, data: Mapping[str, Any]) -> None:
        """Unless it has been deleted."""
        with self._database.write(self._owner) as connection:
            connection.execute(
                update(resources).filter_by(**self._key(kind, resource_id)).values(data=json.dumps(data))
            )

    def add_up(self, kind: str, resource_id: str, amounts: Mapping[str, float]) -> Data:
        """Adds to a record of figures, and gives it. No other process comes in between."""
        key = self._key(kind, resource_id)
        with self._database.write(self._owner) as connection:
            empty = key | {"parent": "", "created_ns": time.time_ns(), "data": "{}"}
            connection.execute(self._database.upsert(resources), empty)
            sums: Data = json.loads(
                connection.execute(select(resources.c.data).filter_by(**key)).scalar_one()
            )
            sums |= {name: sums.get(name, 0) + amount for name, amount in amounts.items()}
            self.update(kind, resource_id, sums)
        return sums

    def get(self, kind: str, resource_id: str) -> Data:
        if (found := self.find(kind, resource_id)) is None:
            raise NotFoundError(f"There is no {kind} {resource_id!r:.80}.")
        return found

    def find(self, kind: str, resource_id: str) -> Data | None:
        with self._database.read() as connection:
            data = connection.scalar(select(resources.c.data).filter_by(**self._key(kind, resource_id)))
        found: Data | None = data and json.loads(data)
        return found

    def has(self, kind: str, resource_id: str) -> bool:
        with self._database.read() as connection:
            return (
                connection.scalar(select(resources.c.id).filter_by(**self._key(kind, resource_id)))
                is not None
            )

    def list(
        self,
        kind: str,
        *,
        parent: str = "",
        after: str | None = None,
        limit: int | None = None,
        oldest_first: bool = False,
        between: tuple[int, int] | None = None,
    ) -> Sequence[Data]:
        """`after` is the last id of the page before."""
        place = (resources.c.created_ns, resources.c.id)
        query = select(resources.c.data).filter_by(owner=self._owner, kind=kind, parent=plain(parent))
        if between:
            query = query.where(resources.c.created_ns.between(*between))
        with self._database.read() as connection:
            if after is not None:
                if (
                    last := connection.execute(select(*place).filter_by(**self._key(kind, after))).first()
                ) is None:
                    raise NotFoundError(f"There is no {kind} {after!r:.80} to go on from.")
                query = query.where(
                    tuple_(*place) > tuple(last) if oldest_first else tuple_(*place) < tuple(last)
                )
            order = place if oldest_first else tuple(column.desc() for column in place)
            return [json.loads(data) for data in connection.scalars(query.order_by(*order).limit(limit))]

    def delete(self, kind: str, resource_id: str) -> None:
        with self._database.using_reserve(), self._database.write(self._owner) as connection:
            if not connection.execute(delete(resources).filter_by(**self._key(kind, resource_id))).rowcount:
                raise NotFoundError(f"There is no {kind} {resource_id!r:.80}.")
            self._blobs.release(self.holder(kind, resource_id))
        self._blobs.collect()

    def discard(self, kind: str, ids: Collection[str]) -> None:
        """Those that are there. They must hold no blobs."""
        theirs = delete(resources).filter_by(owner=self._owner, kind=kind)
        with self._database.write(self._owner) as connection:
            connection.execute(theirs.where(resources.c.id.in_(ids)))

    @staticmethod
    def holder(kind: str, resource_id: str) -> str:
        """Its name for `blobs.keep`."""
        return f"{kind}:{plain(resource_id)}"

    def _key(self, kind: str, resource_id: str) -> dict[str, Any]:
        return {"owner": self._owner, "kind": kind, "id": plain(resource_id)}
