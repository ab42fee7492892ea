import pytest
from sqlalchemy import event

from workings.errors import InputError, NotFoundError
from workings.settings import load_settings
from workings.store import open_store, schema
from workings.store.database import open_database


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
    database = open_database(load_settings().home / "store")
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


def test_the_work_for_a_page_does_not_grow_with_the_store(store):
    """Counts SQLite's instructions, which a busy machine cannot change."""
    ticks = []
    with fill(0, 100).read() as connection:
        event.listen(
            connection.engine,
            "checkout",
            lambda raw, *_: raw.set_progress_handler(lambda: ticks.append(1), 1),
        )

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
