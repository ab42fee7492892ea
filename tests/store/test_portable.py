"""Where SQLite and PostgreSQL differ, the store does not."""

import json
import math
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from recording import record
from support.evaluations import store_evaluation
from support.filled_store import BIG, CALL, LARGE, LISTED, ODD, fill
from support.stores import database, large_blobs

from workings.errors import InputError, NotFoundError
from workings.evals.stored import load_plan, trials_of
from workings.server.keys import Keys
from workings.store import open_store
from workings.store.schema import metadata
from workings.trace import indexing, keys
from workings.trace.recorder import Recorder
from workings.trace.storage import load_trace
from workings.trace.views import VIEWS, query

BY_CODE_POINT = ["A-z", "AB", "B", "_x", "a", "a b", "aa", "b", "É", "é"]


def test_odd_text_and_64_bit_numbers_come_back(store):
    trace = fill(store)
    (summary,) = store.traces.list(model=ODD, text="nul\0 lone\udc80")
    assert (summary.name, summary.question, summary.tags) == (LISTED, LISTED, ("A", "b"))
    assert (summary.input_tokens, summary.output_tokens) == (2**32, 2**31)
    assert load_trace(store, trace).spans[2].attributes[keys.STDOUT] == ODD * 3000
    assert store.conversations.load("talk").state == {"said": ODD}
    assert store.blobs.read(store.workspaces.load("desk").files[0].sha256) == LARGE
    (result,), (finding,) = store.grades.details(trace, "v1")
    assert (result["input_tokens"], result["cost"], finding["message"]) == (BIG, 0.1 + 0.2, LISTED)
    assert store.grades.reviews(trace)[0]["note"] == LISTED
    assert (store.grades.flags.count("confirmed", 10), store.grades.flags.count("open", 10)) == ({"r": 1}, {})
    assert list(store.grades.flags.traces("confirmed")) == list(store.grades.flagged_traces()) == [trace]
    (trial,) = trials_of(store, load_plan(store, "last").id)
    assert (trial.steps, trial.seconds, trial.tried, trial.held) == (BIG, 1e-300, True, False)
    assert store.journals.calls(store.journals.of_cell("cell"))[0].items() >= CALL.items()
    assert store.tasks.get("set", "t")["question"] == ODD
    assert store.resources.list("file", parent=ODD) == [store.resources.get("file", ODD)] == [{"name": ODD}]
    assert store.tasks.datasets(limit=BIG, offset=BIG) == store.traces.list(since=BIG, limit=BIG) == []


@pytest.mark.slow
def test_every_view_shows_its_owners_rows_only(store):
    fill(store)
    counts = "SELECT " + ", ".join(f"(SELECT count(*) FROM {view.name})" for view in VIEWS)
    (mine,), (others,) = (query(each, counts).rows for each in (store, open_store(owner="other")))
    expected = {view.name: 1 for view in VIEWS} | {"spans": 3, "artifacts": 3, "tags": 2, "claims": 0}
    assert (mine, set(others)) == (list(expected.values()), {0})
    assert query(store, "SELECT steps, tried, held FROM trials").rows == [[BIG, 1, 0]]


def test_odd_text_names_nothing(store):
    for look in (
        store.traces.get,
        store.conversations.load,
        store.evaluations.find,
        store.journals.of_cell,
        store.tasks.dataset,
        lambda name: store.resources.get("file", name),
    ):
        with pytest.raises(NotFoundError):
            look(ODD)


def test_names_sort_by_code_point(store):
    for name in reversed(BY_CODE_POINT):
        store.tasks.create_dataset(name, "", [])
        store.conversations.save(f"{name}.", {})
        Recorder(store).start("run", "agent", {keys.MODEL: name}).end()
    evaluation = store_evaluation(dict.fromkeys(reversed(BY_CODE_POINT), "P"))
    assert [each["name"] for each in store.tasks.datasets()] == BY_CODE_POINT
    assert store.traces.models() == [trial.task for trial in trials_of(store, evaluation)] == BY_CODE_POINT
    assert [store.conversations.load(start).id for start in ("A-", "_", "é")] == ["A-z.", "_x.", "é."]


def test_a_search_ignores_case_and_has_no_wildcards(store):
    questions = ["Sales in ÜBER", "100% a_b", "c:\\temp a/b", "1000 axb"]
    for question in questions:
        record(store, question)
    indexing.catch_up(store)
    for text, number in {"sALES": 0, "über": 0, "100%": 1, "100%_a_b": 1, "\\te": 2, "axb": 3}.items():
        assert [run.question for run in store.traces.list(text=text)] == [questions[number]], text


def test_a_label_too_long_for_an_index_still_finds_its_trace(store):
    start = os.urandom(4000).hex()  # which does not compress
    labels = [f"{start}a", f"{start}b"]
    for label in labels:
        Recorder(store).start(label[-1], "agent", {keys.MODEL: label, keys.CONVERSATION_ID: label}).end()
    for label in labels:
        assert [run.name for run in store.traces.list(model=label, conversation_id=label)] == [label[-1]]


def test_a_cost_that_is_no_number_is_unknown(store):
    record(store, "Cost?")
    with database().write() as connection:
        connection.execute(metadata.tables["traces"].update().values(cost=math.nan))
    assert ([run.cost for run in store.traces.list()], store.traces.list(min_cost=1)) == ([None], [])


def test_writers_that_read_first_take_turns(store):
    trace, evaluation = fill(store), store_evaluation({"t": "E"})
    review = {"rule": "r", "decision": "open", "note": "", "reviewer": "me"}
    row = {"task": "t", "number": 1, "status": "passed", "scores": "{}", "steps": 0, "cost": 1, "seconds": 0}

    def work(number):
        store.grades.add_review(trace, "other", review)
        store.tasks.add("set", {"id": str(number)})
        store.evaluations.save_trial(evaluation, row, {"reason": "", "checks": "[]"})
        try:
            store.tasks.create_dataset("once", "", [])
        except InputError:
            return 0
        return 1

    with ThreadPoolExecutor(12) as pool:
        assert sum(pool.map(work, range(12))) == 1
    numbers = [each["number"] for each in store.grades.reviews(trace) if each["flag_id"] == "other"]
    assert (numbers, len(store.tasks.of_dataset("set"))) == (list(range(1, 13)), 13)
    assert (store.evaluations.counts(evaluation), store.evaluations.find(evaluation)["spent"]) == (
        {"passed": 1},
        12,
    )


def test_a_key_works_until_it_is_revoked(store):
    key = Keys(store.settings).add("ann")
    elsewhere = Keys(store.settings)
    session = elsewhere.start_session(key)
    assert elsewhere.owner_of(key) == elsewhere.owner_of_session(session) == "ann"
    assert key not in json.dumps(elsewhere.list())
    Keys(store.settings).revoke("ann")
    assert elsewhere.owner_of(key) is elsewhere.owner_of_session(session) is None


def test_deleting_leaves_only_what_outlives_a_trace(store):
    store.deletion.delete([fill(store)])
    with database().read() as connection:
        left = {name for name, table in metadata.tables.items() if connection.execute(table.select()).all()}
    assert left == {
        "blobs",
        "blob_holders",
        "workspaces",
        "evaluations",
        "trials",
        "datasets",
        "dataset_tasks",
    }
    assert large_blobs() == [LARGE]
