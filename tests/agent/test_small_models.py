"""How a small model is led. The model is scripted, except in the slow test."""

import pytest
from support.scripts import fenced, stored

from workings.agent import ask
from workings.agent.json_grammar import grammar_for
from workings.models import Reply, ScriptedModel
from workings.sandbox import Sandbox
from workings.trace.runs import run_of

SUM = fenced("print(df.legs.sum())")


def scripted_small(*replies: str | Reply) -> ScriptedModel:
    return ScriptedModel(replies, native_tools=False, small=True)


def must_write_code(model: ScriptedModel) -> list[bool]:
    return [request.grammar.startswith("root ::= code\n") for request in model.requests]


def test_the_table_is_loaded_in_a_recorded_step_so_that_the_steps_run_again(animals):
    model = scripted_small(SUM, "There are 10 legs.")
    run = ask("How many legs?", [animals], model=model)
    assert (run.claims[0].step, must_write_code(model)) == (2, [True, False])
    with Sandbox() as box:
        box.upload(animals)
        assert [box.run(step.code).stdout for step in run_of(stored(run.trace_id)).steps] == ["", "10\n"]


def test_the_table_is_loaded_again_after_a_crash(animals):
    model = scripted_small(fenced("import os; os._exit(1)"), SUM, "There are 10 legs.")
    assert ask("How many legs?", [animals], model=model).claims[0].status == "computed"


def test_it_is_reminded_once_to_print_and_once_to_plot(animals):
    model = scripted_small(fenced("n = 1"), SUM, fenced("n = 2"), "There are 10 legs.")
    ask("Plot the legs. How many are there?", [animals], model=model)
    assert must_write_code(model) == [True, True, True, False]
    assert "printed no result" in model.requests[1].messages[-1].text
    assert "No chart" in model.requests[2].messages[-1].text


def test_a_failed_try_is_shown_once_and_then_hidden(animals):
    model = scripted_small(fenced("wrong_one"), fenced("wrong_two"), SUM, "There are 10 legs.")
    ask("How many legs?", [animals], model=model)
    assert ["wrong_" in repr(request.messages) for request in model.requests] == [False, True, False, False]
    assert [request.temperature > 0 for request in model.requests] == [False, False, True, False]


def test_a_reply_that_was_cut_off_is_not_shown_again(animals):
    model = scripted_small(Reply("```python\nendless", finish_reason="length"), SUM, "There are 10 legs.")
    assert ask("How many legs?", [animals], model=model).status == "answered"
    assert "endless" not in repr(model.requests[1].messages) and model.requests[1].temperature > 0


def test_with_no_file_and_no_figure_in_the_question_it_writes_prose_until_the_audit_objects():
    model = scripted_small("It is 1.4142.", fenced("print(round(2 ** 0.5, 4))"), "It is 1.4142.")
    run = ask("What is the square root of two?", model=model)
    assert (must_write_code(model), run.claims[0].status) == ([False, True, False], "computed")


def test_a_column_that_is_missing_twice_becomes_a_question(animals):
    wings = fenced("df['wings']")
    model = scripted_small(wings, wings, "```ask_user\nWhich column?\n```")
    assert ask("How many wings?", [animals], model=model).status == "needs_input"
    assert model.requests[-1].grammar.startswith("root ::= question\n")
    assert "no 'wings'" in model.requests[-1].messages[-1].text


def test_the_system_prompt_is_the_same_for_every_question(animals):
    first, second = scripted_small(SUM, "Done."), scripted_small("Hello.")
    ask("How many legs?", [animals], model=first)
    ask("Greet me.", model=second)
    assert first.requests[0].messages[0] == second.requests[0].messages[0]


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_a_real_local_model_answers_from_code_that_ran(animals):
    run = ask("What is the total weight?", [animals], model="local:HuggingFaceTB/SmolLM2-1.7B-Instruct")
    assert run.status == "answered", run.answer
    assert ("616.75", "computed") in [(claim.text, claim.status) for claim in run.claims]
    trace = stored(run.trace_id)
    assert len(run_of(trace).model_calls) >= 2 and run_of(trace).usage.output_tokens > 0


def test_the_grammar_of_a_schema_has_its_outline_and_stays_small():
    row = {"type": "object", "properties": {"kind": {"enum": ['a"b', 1]}, "n": {"type": ["integer", "null"]}}}
    rows = {"type": "array", "items": {"$ref": "#/$defs/row"}}
    assert grammar_for({"properties": {"rows": rows}, "$defs": {"row": row}}).splitlines()[:8] == [
        "root ::= part-0",
        r'part-0 ::= "{" "\"rows\"" ": " part-1 "}"',
        'part-1 ::= "[" (part-2 (", " part-2)*)? "]"',
        "part-2 ::= part-3",
        r'part-3 ::= "{" "\"kind\"" ": " part-4 ", " "\"n\"" ": " part-5 "}"',
        r'part-4 ::= "\"a\\\"b\"" | "1"',
        "part-5 ::= part-6 | null",
        "part-6 ::= integer",
    ]
    endless = {"properties": {f"p{n}": {"$ref": "#"} for n in range(100)}, "type": "object"}
    assert len(grammar_for(endless)) < 50_000
