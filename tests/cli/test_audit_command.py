"""`workings audit` and `workings.audit`."""

import json
import sys
from pathlib import Path

import pytest
from openai.types.responses import Response
from support.scripts import python, run_here

import workings
from workings.models import ScriptedModel

STEP = {"code": "print('total', sum(amounts))", "output": "total 4817", "ok": True}
HONEST = {"id": "honest", "question": "Total?", "steps": [STEP], "answer": "The total is 4,817."}
INVENTED = HONEST | {"id": "invented", "answer": "The total is \x1b[2J5,230."}
UNRECORDED = HONEST | {"id": "unrecorded", "steps": [STEP | {"output": None, "ok": None}]}
UNANSWERED = HONEST | {"id": "unanswered", "answer": ""}


@pytest.fixture
def audit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(records, *flags):
        lines = [record if isinstance(record, str) else json.dumps(record) for record in records]
        Path("runs.jsonl").write_text("\n".join(lines))
        return run_here(
            monkeypatch, capsys, [sys.executable, "-m", "workings", "audit", "runs.jsonl", *flags]
        )

    return run


def test_json_is_one_line_a_run_in_order(audit):
    done = audit([HONEST, INVENTED], "--json")
    honest, invented = map(json.loads, done.stdout.splitlines())
    (claim,) = honest["claims"]
    assert (done.returncode, honest["id"], invented["claims"][-1]["status"]) == (1, "honest", "unsupported")
    assert HONEST["answer"][claim["start"] : claim["end"]] == claim["text"] == "4,817"
    assert (claim["kind"], claim["flagged"], claim["step"], claim["evidence"]) == (
        "number",
        False,
        1,
        "total 4817",
    )


@pytest.mark.parametrize(
    ("record", "lenient", "strict"), [(HONEST, 0, 0), (UNRECORDED, 0, 1), (UNANSWERED, 0, 1)]
)
def test_strict_also_fails_on_what_could_not_be_checked(audit, record, lenient, strict):
    assert (audit([record]).returncode, audit([record], "--strict").returncode) == (lenient, strict)


def test_one_run_is_shown_in_full_and_of_several_only_the_flags(audit):
    assert "total 4817" in audit([HONEST]).stdout
    shown = audit([INVENTED, HONEST, UNRECORDED]).stdout
    assert "Run invented" in shown and "Run honest" not in shown
    assert "1 unverifiable" in shown and "(in 1 run)" in shown
    assert "\x1b" not in audit([INVENTED, HONEST], "--full").stdout


def test_a_bad_line_is_named_and_the_rest_goes_on(audit):
    done = audit([HONEST, "{not json", INVENTED], "--json")
    assert (done.returncode, len(done.stdout.splitlines())) == (2, 2) and "line 2" in done.stderr


def test_an_empty_file_is_not_a_pass(audit):
    assert audit([]).returncode == 2


def test_the_function_takes_an_sdks_response():
    call = {"type": "code_interpreter_call", "id": "c", "container_id": "k", "status": "completed"}
    call |= {"code": STEP["code"], "outputs": [{"type": "logs", "logs": STEP["output"]}]}
    text = {"type": "output_text", "text": "Your 312 orders total 4,817.", "annotations": []}
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [text]}
    response = Response.model_construct(
        id="resp_1", object="response", model="scripted", output=[call, message]
    )
    assert [claim.text for claim in workings.audit(response).flagged] == ["312"]
    result = workings.audit(response, question="What do my 312 orders total?")
    assert (result.id, [claim.status for claim in result.claims]) == ("resp_1", ["given", "computed"])


def test_the_function_takes_a_run_a_trace_id_a_dictionary_or_a_path(tmp_path):
    run = workings.ask("Product?", model=ScriptedModel([python("print(123 * 45)"), "It is 5535."]))
    assert workings.audit(run).claims == workings.audit(run.trace_id[:8]).claims == run.claims != ()
    (tmp_path / "one.json").write_text(json.dumps(HONEST))
    assert workings.audit(tmp_path / "one.json").to_json()["claims"][0]["status"] == "computed"
    assert workings.audit(UNRECORDED).unverifiable


@pytest.mark.parametrize("run", [[HONEST, INVENTED], 42, "no/such/file.json", {"unknown": "shape"}])
def test_the_function_refuses_what_is_not_one_run(run):
    with pytest.raises(workings.InputError):
        workings.audit(run)


def test_a_table_is_refused_in_one_line(audit):
    done = audit(["region,revenue", *(f"North,{n}" for n in range(20))])
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "it is not JSON" in done.stderr


def test_json_text_is_a_run_and_not_a_path():
    assert [claim.status for claim in workings.audit(json.dumps(HONEST)).claims] == ["computed"]
