"""One trial's company, and the tools that reach it. Their sizes follow real servers: see docs/tool-modes.md."""

from collections.abc import Callable, Iterable
from functools import partial
from random import Random
from typing import Any

from workings.evals.suites.tools.records import COLLECTIONS, FIRST_ID, SERVICES, Collection, Field
from workings.tools.tool import ToolFailed
from workings.tools.toolbox import Toolbox

Record = dict[str, Any]
PAGE = 25

_LOG_ENTRIES = 260
_ID = {"id": {"type": "integer", "description": "The record's id, as a list gives it."}}
_PAGE = {"page": {"type": "integer", "minimum": 1, "description": "Counted from 1, which is the default."}}
_STRETCH = {
    "skip": {"type": "integer", "minimum": 0, "description": "Entries to leave out at the start."},
    "limit": {"type": "integer", "minimum": 1, "description": "Entries to give at most. Default: all."},
}


class World:
    def __init__(self, rng: Random) -> None:
        self.tables: dict[str, dict[int, Record]] = {
            name: {
                key: {"id": key} | {field: each.make(rng) for field, each in kind.fields.items()}
                for key in range(FIRST_ID, FIRST_ID + kind.count)
            }
            for name, kind in COLLECTIONS.items()
        } | {"views": {}, "alerts": {}}
        self.log = [_log_entry(rng, number) for number in range(_LOG_ENTRIES)]
        self.writes: list[tuple[str, Record]] = []
        """Each change in order: what was done to which collection, and the record as it then was."""

    def rows(self, name: str, /, **equal: Any) -> list[Record]:
        return [row for row in self.tables[name].values() if equal.items() <= row.items()]

    def toolbox(self) -> Toolbox:
        tools = Toolbox()
        for name, kind in COLLECTIONS.items():
            self._add_collection(tools, name, kind)
        about = (
            "Read today's request log, whole or in part: time, service, level and duration of each request."
        )
        _add(tools, "read_request_log", about, _STRETCH, (), self._read_log, read_only=True)
        # Real catalogs have a few very long definitions, which are most of their size.
        for thing, about in (
            ("view", "Save a named filter, for staff to open in the dashboard."),
            ("alert", "Have the dashboard warn staff when a record comes to meet these conditions."),
        ):
            properties = {"name": {"type": "string"}, "conditions": _conditions()}
            _add(tools, f"create_{thing}", about, properties, properties, partial(self._create, f"{thing}s"))
        return tools

    def _add_collection(self, tools: Toolbox, name: str, kind: Collection) -> None:
        one, fields = kind.singular, _schemas(kind.fields)
        about = f"List {name}: {kind.about}. Gives {PAGE} a page, in short form. Filters must match exactly."
        filters = _schemas(kind.listed) | _PAGE
        _add(tools, f"list_{name}", about, filters, (), partial(self._list, name), read_only=True)
        about = f"Get one {one} by its id, with what a list leaves out: {', '.join(kind.details)}."
        _add(tools, f"get_{one}", about, _ID, _ID, partial(self._get, name), read_only=True)
        about = f"Create a new {one}, and get it back with its id. {name.title()} are {kind.about}."
        _add(tools, f"create_{one}", about, fields, kind.listed, partial(self._create, name))
        about = f"Change the given fields of one {one}. The others keep their values."
        _add(tools, f"update_{one}", about, _ID | fields, _ID, partial(self._update, name))
        about = f"Delete one {one} for good. Records that refer to it are kept."
        _add(tools, f"delete_{one}", about, _ID, _ID, partial(self._delete, name))

    def _read_log(self, skip: int = 0, limit: int = _LOG_ENTRIES) -> list[Record]:
        return self.log[skip : skip + limit]

    def _list(self, name: str, /, page: int = 1, **equal: Any) -> Record:
        rows, shown = self.rows(name, **equal), ("id", *COLLECTIONS[name].listed)
        items = [{field: row[field] for field in shown} for row in rows[(page - 1) * PAGE : page * PAGE]]
        return {
            "items": items,
            "total": len(rows),
            "next_page": page + 1 if page * PAGE < len(rows) else None,
        }

    def _get(self, name: str, /, id: int) -> Record:
        if id not in self.tables[name]:
            raise ToolFailed(f"There is no record {id} among the {name}.")
        return dict(self.tables[name][id])

    def _create(self, name: str, /, **fields: Any) -> Record:
        key = max(self.tables[name], default=FIRST_ID - 1) + 1
        return self._write("create", name, {"id": key} | fields)

    def _update(self, name: str, /, id: int, **fields: Any) -> Record:
        return self._write("update", name, self._get(name, id) | fields)

    def _delete(self, name: str, /, id: int) -> Record:
        self._write("delete", name, self._get(name, id))
        del self.tables[name][id]
        return {"deleted": id}

    def _write(self, verb: str, name: str, record: Record) -> Record:
        self.tables[name][record["id"]] = record
        self.writes.append((f"{verb} {name}", record))
        return dict(record)


def _add(
    tools: Toolbox,
    name: str,
    about: str,
    properties: Record,
    required: Iterable[str],
    work: Callable[..., Any],
    read_only: bool = False,
) -> None:
    async def call(**arguments: Any) -> Any:  # on one loop, so that no two writes overlap
        return work(**arguments)

    schema = _object(properties) | ({"required": list(required)} if required else {})
    tools.add(call, name=name, description=about, input_schema=schema, read_only=read_only)


def _object(properties: Record) -> Record:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _schemas(fields: dict[str, Field]) -> Record:
    return {name: field.schema for name, field in fields.items()}


def _conditions() -> Record:
    def test(schema: Record) -> Record:
        ways = ("equals", "above", "below") if schema["type"] != "string" else ("equals",)
        return {"type": "object", "properties": dict.fromkeys(ways, schema)}

    return _object(
        {
            name: _object({field: test(each.schema) for field, each in kind.fields.items()})
            for name, kind in COLLECTIONS.items()
        }
    )


def _log_entry(rng: Random, number: int) -> Record:
    return {
        "time": f"{8 + number // 60:02}:{number % 60:02}:{rng.randrange(60):02}",
        "request": f"{rng.getrandbits(32):08x}",
        "service": rng.choice(SERVICES),
        "level": rng.choices(("info", "warning", "error"), (6, 2, 2))[0],
        "duration_ms": rng.randint(20, 4000),
    }
