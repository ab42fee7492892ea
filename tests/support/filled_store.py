"""A store with awkward values in every table."""

from recording import attach
from support.evaluations import store_evaluation

from workings.store.tallies import Share
from workings.store.workspaces import SavedFile
from workings.trace import keys
from workings.trace.recorder import Recorder

ODD = "nul\0 lone\udc80 tab\t line\n back\\slash \\N 100% Größe 🐍"
LISTED = ODD.replace("\0", "\ufffd").replace("\udc80", "\ufffd")
"""As a column that is searched or listed keeps it."""
BIG = 2**62 + 1
LARGE = bytes(range(256)) * 400
CALL = {
    "start_ns": BIG,
    "tool": "mail",
    "key": "k",
    "read_only": False,
    "state": "finished",
    "reply": '"\\u0000"',
}


def fill(store) -> str:
    """Gives the id of its one trace."""
    about = {keys.INPUT: ODD, keys.MODEL: ODD, keys.CONVERSATION_ID: "talk"}
    with Recorder(store).start(ODD, "agent", about, tags=["b", "A"]) as root:
        root.child("chat", "model", {keys.INPUT_TOKENS: 2**32, keys.OUTPUT_TOKENS: 2**31}).end()
        with root.child("python", "execution", {keys.CODE: ODD, keys.STDOUT: ODD * 3000}) as step:
            large = attach(step, "large.bin", LARGE)
            attach(step, "small.bin", b"\0\xff")
            attach(step, "empty", b"")
    trace = root.trace_id
    store.conversations.save("talk", {"said": ODD}, title=ODD, blobs=[large])
    store.workspaces.save("desk", [SavedFile(ODD, large, len(LARGE), True)])
    grade = {"rubric": ODD, "verdict": "fail", "package_version": "1", "trace_state": "1"}
    result = {
        "rule": "r",
        "description": ODD,
        "verdict": "fail",
        "note": ODD,
        "input_tokens": BIG,
        "cost": 0.1 + 0.2,
    }
    store.grades.save(
        trace, "v1", grade, [result], [{"rule": "r", "flag_id": "f", "message": ODD, "span_ids": "[]"}]
    )
    store.grades.add_review(trace, "f", {"rule": "r", "decision": "confirmed", "note": ODD, "reviewer": ODD})
    figures = {
        "trace_id": trace,
        "steps": BIG,
        "tried": True,
        "held": False,
        "seconds": 1e-300,
        "reason": ODD,
    }
    store_evaluation({"t": "F"}, store=store, each=lambda *_: figures, id="e1", suite=ODD)
    store.journals.add_cell("cell", "journal", trace)
    store.journals.save_calls("journal", [CALL | {"id": "call"}])
    share = Share(root._start, ODD, {"version": [ODD]}, {"runs": 1, "cost": 0.1}, [ODD])
    store.tallies.put({trace: share}, store.traces.stored_times([trace]))
    store.words.put({trace: [ODD]}, store.words.stamps([trace]))
    store.tasks.create_dataset("set", ODD, [{"id": "t", "question": ODD}])
    store.resources.put("file", ODD, {"name": ODD}, parent=ODD, blobs=[large], trace_id=trace)
    return trace
