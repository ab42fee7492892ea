"""Full-text search, on both databases."""

import pytest
from support.grading import add_step, finish, ok

from workings.store import open_store, words
from workings.trace import indexing, keys
from workings.trace.recorder import Recorder


def asked(store, question, answer="Done.", code="print(1)", error=None):
    root = Recorder(store).start("ask", "agent", {keys.INPUT: question})
    add_step(root, ok(code, "PrintedWord"))
    if error:
        root.child("python", "execution", {keys.ERROR_TYPE: error, keys.ERROR_MESSAGE: "no margin"}).end(
            "error"
        )
    return finish(root, answer).id


def found(store, text, **filters):
    assert indexing.catch_up(store) == 0
    return [run.id for run in store.traces.list(text=text, order="oldest", **filters)]


@pytest.mark.parametrize("few", [0, 1000])
def test_questions_answers_code_and_errors_are_found(few, monkeypatch):
    monkeypatch.setattr(words, "FEW", few)
    store = open_store()
    ids = {
        "long": asked(store, "Some context. " * 60 + "What is the net revenue in week 12?"),
        "other": asked(store, "Is revenue net of tax?", "Die GRÖSSE im Café, week 1.", "df.pivot_table()"),
        "error": asked(store, "各地区的销售额是多少", error="KeyError"),
    }
    asked(open_store(owner="ana"), "The net revenue of a zebra?")
    cases = {
        "revenue net": "long other",
        '"net revenue"': "long",
        "“revenue net” tax": "other",
        "reven": "long other",
        '"reven"': "",
        "größe cafe": "other",
        '"week 1"': "other",
        "12": "long",
        "pivot_table(": "other",
        "keyerror": "error",
        '"no margin"': "error",
        "销售额": "error",
        "额售": "",
        "zebra": "",
        "PrintedWord": "",
        "% _ ' * \" \0 \udc80": "",
        "net OR NOT:* & !x": "",
    }
    for text, names in cases.items():
        assert found(store, text) == [ids[name] for name in names.split()], text
    assert found(store, "revenue", ids=[ids["other"], ids["error"]]) == [ids["other"]]
    assert store.traces.count(text="revenue", status="answered") == 2


def test_a_run_is_found_by_its_question_at_once_and_by_the_rest_when_it_ends():
    store = open_store()
    root = Recorder(store).start("ask", "agent", {keys.INPUT: "Any giraffes?"})
    assert (found(store, "giraffes"), found(store, "okapi")) == ([root.trace_id], [])
    early = store.words.stamps([root.trace_id])
    finish(root, "Only an okapi.")
    assert found(store, "okapi") == [root.trace_id]
    store.words.put({root.trace_id: ["Any giraffes?"]}, early)  # a slower process, which read it earlier
    assert found(store, "okapi") == [root.trace_id]


@pytest.mark.sqlite_only
def test_a_deleted_run_leaves_no_word_in_the_index():
    store = open_store()
    ids = []
    for question in ("Kept?", "Any QuaggaSecret?", "Also kept?"):
        ids.append(asked(store, question))
        indexing.catch_up(store)

    def on_disk():
        return b"".join(path.read_bytes() for path in (store.settings.home / "store").glob("workings.db*"))

    assert b"uaggasecret" in on_disk()
    store.deletion.delete([ids[1]])
    assert store.deletion.erase() and b"uaggasecret" not in on_disk()
    assert found(store, "kept") == [ids[0], ids[2]]
