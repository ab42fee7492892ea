import itertools
from importlib import import_module

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import bindparam, event
from support import stores

from workings.errors import InputError, NotFoundError
from workings.store import listing, open_store, schema, words


def fill(first, last):
    """Trace n starts at n // 2, so that pages break between equal times. The rare values are the oldest."""
    traces = [
        {
            "owner": "local",
            "id": f"{n:08x}",
            "name": "run",
            "kind": "agent",
            "question": "",
            "writer": "",
            "start_ns": n // 2,
            "status": "failed" if n < 3 else "answered",
            "model": "rare" if n < 4 else "usual",
            "revision": "old" if n < 2 else "new",
            "conversation_id": str(n // 3),
            "flagged": int(n in (1, 5)),
        }
        for n in range(first, last)
    ]
    tags = [
        {"owner": "local", "trace_id": trace["id"], "start_ns": trace["start_ns"], "tag": tag}
        for trace in traces
        for tag in (["all", "rare"] if int(trace["id"], 16) in (2, 5) else ["all"])
    ]
    database = stores.database()
    with database.write() as connection:
        connection.execute(schema.traces.insert(), traces)
        connection.execute(schema.trace_tags.insert(), tags)
    return database


FILTERS = [
    ({"status": "failed"}, [2, 1, 0]),
    ({"model": "rare"}, [3, 2, 1, 0]),
    ({"revision": "old"}, [1, 0]),
    ({"conversation_id": "1"}, [5, 4, 3]),
    ({"conversation_id": "1", "until": 2}, [3]),
    ({"tags": ["rare"]}, [5, 2]),
    ({"tags": ["rare", "all"], "flagged": True}, [5]),
    ({"flagged": True}, [5, 1]),
    ({"since": 2, "until": 4}, [7, 6, 5, 4]),
    ({"after": "00000003"}, [2, 1, 0]),
    ({"tags": ["all"], "after": "00000003"}, [2, 1, 0]),
]


def test_filters(store):
    fill(0, 30)
    for filters, expected in FILTERS:
        assert [int(trace.id, 16) for trace in store.traces.list(**filters)] == expected, filters


def test_pages_hold_each_trace_once(store):
    fill(0, 20)
    seen = list(store.traces.list(limit=3))
    while page := store.traces.list(limit=3, after=seen[-1].id):
        seen += page
    assert [int(trace.id, 16) for trace in seen] == list(reversed(range(20)))


def counted_instructions(database):
    """A list that grows with each of SQLite's instructions, which a busy machine cannot change."""
    ticks = []
    with database.read() as connection:
        event.listen(
            connection.engine,
            "checkout",
            lambda raw, *_: raw.set_progress_handler(lambda: ticks.append(1), 1),
        )
    return ticks


@pytest.mark.sqlite_only
def test_the_work_for_a_page_does_not_grow_with_the_store(store):
    ticks = counted_instructions(fill(0, 100))

    def work(filters):
        ticks.clear()
        store.traces.list(**filters, limit=20)
        store.traces.resolve("last")
        return len(ticks)

    pages = [{}, {"tags": ["all"]}, {"status": "answered"}, *(filters for filters, _ in FILTERS)]
    small = [work(filters) for filters in pages]
    fill(100, 5000)
    for filters, before in zip(pages, small, strict=True):
        assert 0 < work(filters) < 1.5 * before, filters


def test_a_trace_is_named_by_the_start_of_its_id_or_as_last(store):
    with pytest.raises(NotFoundError, match="no traces yet"):
        store.traces.resolve("last")
    fill(0, 17)
    assert store.traces.resolve("last") == store.traces.resolve("0000001") == "00000010"
    with pytest.raises(InputError, match="More than one trace"):
        store.traces.resolve("000")
    for reference in ("f", "", "%", "0000001_", "\0\udc80"):
        with pytest.raises(NotFoundError):
            store.traces.resolve(reference)


def test_another_owner_sees_no_trace(store):
    fill(0, 6)
    other = open_store(owner="other").traces
    assert other.list() == other.list(tags=["all"]) == other.list(flagged=True) == []
    for look in (other.get, other.resolve):
        with pytest.raises(NotFoundError):
            look("00000001")


def varied(first, last):
    """Figures repeat, some are missing, and only the oldest few runs are very dear or very slow."""
    database = fill(first, last)
    figures = [
        {
            "which": f"{n:08x}",
            "cost": 9.0 if n < 6 else None if n % 7 == 0 else n % 5 / 10,
            "took_ns": 90 * 10**9 if n < 6 else None if n % 11 == 0 else (n % 13 + 1) * 10**9,
            "question": ["Sales by region", "Größe in 100% of_cases", "ÜBER costs"][n % 3],
        }
        for n in range(first, last)
    ]
    with database.write() as connection:
        connection.execute(schema.traces.update().filter_by(owner="local", id=bindparam("which")), figures)
    index, texts = words.Words(database, "local"), {each["which"]: [each["question"]] for each in figures}
    index.put(texts, index.stamps(texts))
    return database


NARROWED = [
    ({}, lambda row: True),
    ({"status": "answered"}, lambda row: row.status == "answered"),
    ({"status": "answered", "model": "rare"}, lambda row: row.id == "00000003"),
    ({"tags": ["all"], "since": 3}, lambda row: row.start_ns >= 3),
    ({"tags": ["rare"]}, lambda row: row.id in ("00000002", "00000005")),
    ({"flagged": True}, lambda row: row.flagged),
    ({"unflagged": True}, lambda row: not row.flagged),
    ({"since": 2, "until": 9}, lambda row: 2 <= row.start_ns < 9),
    ({"min_cost": 5}, lambda row: row.cost == 9),
    ({"min_cost": 0.1, "max_cost": 0.3}, lambda row: row.cost in (0.1, 0.2, 0.3)),
    ({"min_seconds": 60}, lambda row: row.took_ns == 90 * 10**9),
    ({"max_seconds": 12}, lambda row: row.took_ns and row.took_ns <= 12 * 10**9),
    ({"text": "REGION sales"}, lambda row: "region" in row.question),
    ({"text": "100%"}, lambda row: "%" in row.question),
    ({"text": "über"}, lambda row: "ÜBER" in row.question),
    ({"ids": ["00000004", "00000009", "gone"]}, lambda row: row.id in ("00000004", "00000009")),
]
ORDERS = {
    "newest": lambda row: (row.start_ns, row.id),
    "oldest": lambda row: (-row.start_ns, -int(row.id, 16)),
    "slowest": lambda row: (row.took_ns or -1, row.start_ns, row.id),
    "costliest": lambda row: (-1 if row.cost is None else row.cost, row.start_ns, row.id),
}


@pytest.mark.parametrize("few", [8, 1000])
def test_every_filter_pages_in_every_order(store, monkeypatch, few):
    monkeypatch.setattr(listing, "_FEW", few)
    monkeypatch.setattr(words, "FEW", few)
    with varied(0, 40).read() as connection:
        rows = connection.execute(schema.traces.select()).all()
    for (filters, passes), (order, key) in itertools.product(NARROWED, ORDERS.items()):
        seen = list(store.traces.list(**filters, order=order, limit=4))
        while page := store.traces.list(**filters, order=order, limit=4, after=seen[-1].id):
            seen += page
        expected = sorted(filter(passes, rows), key=key, reverse=True)
        assert [run.id for run in seen] == [row.id for row in expected], (filters, order)
    assert store.traces.models() == ["rare", "usual"]
    assert [run.id for run in store.traces.list(text="0000001f")] == ["0000001f"]


@pytest.mark.sqlite_only
def test_no_order_makes_a_filter_read_the_whole_store(store, monkeypatch):
    monkeypatch.setattr(listing, "_FEW", 50)
    monkeypatch.setattr(words, "FEW", 50)
    ticks = counted_instructions(varied(0, 500))

    def work(filters, order):
        ticks.clear()
        store.traces.list(**filters, order=order, limit=10)
        store.traces.models()
        return len(ticks)

    every = [*(filters for filters, _ in NARROWED), {"text": "zebra"}]
    cases = [(filters, order) for filters in every for order in ORDERS]
    small = [work(*case) for case in cases]
    varied(500, 5000)
    assert [case for case, before in zip(cases, small, strict=True) if not 0 < work(*case) < 2 * before] == []


@pytest.mark.sqlite_only
def test_an_older_store_learns_how_long_its_runs_took(store):
    database = fill(0, 4)
    with database.write() as connection:
        for statement in (
            *(
                "DROP INDEX traces_by_duration",
                "DROP INDEX traces_by_cost",
                "ALTER TABLE traces DROP took_ns",
            ),
            "UPDATE traces SET end_ns = CASE id + 0 WHEN 0 THEN 5 WHEN 1 THEN 9 WHEN 2 THEN start_ns END",
        ):
            connection.exec_driver_sql(statement)
        with Operations.context(MigrationContext.configure(connection)):
            import_module("workings.store.migrations.versions.0009_list_orders").upgrade()
    assert [int(run.id) for run in store.traces.list(order="slowest")] == [1, 0, 3, 2]
    assert [int(run.id) for run in store.traces.list(min_seconds=0)] == [1, 0]
